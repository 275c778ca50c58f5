//! Everything but the prompt that a block's KV depends on.

use std::sync::Arc;

use crate::key::Digest;
use crate::rope::ModelFrequencies;
use crate::{Error, Geometry, Media, Rope, prompt};

/// Rotary scalings whose frequencies are the same at every length.
const FIXED_SCALINGS: [&str; 7] =
    ["default", "linear", "yarn", "deepseek_yarn", "llama3", "mrope", "proportional"];

/// A model, as far as its KV depends on it. No field has a default, as a wrong one would let two
/// models share blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    /// What people call it. It is written inside files, and never becomes a path.
    pub name: String,
    /// What pins its weights: a commit hash, or a digest of the files. Not a branch, such as `main`.
    /// Weights that you quantise need a revision of their own.
    pub revision: String,
    /// The KV of one token.
    pub geometry: Geometry,
    /// How keys are rotated.
    pub rotary: Rotary,
    /// What its layers remember.
    pub attention: Attention,
}

/// A model's rotary position settings.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants explain the fields")]
pub enum Rotary {
    /// Positions are learned, or are biases.
    None,
    /// The config's `rope_theta`, and no `rope_scaling`.
    Plain { theta: f64 },
    /// `rope_theta`, then `rope_scaling`'s `rope_type`, and the rest of it as any text.
    Scaled { theta: f64, kind: String, parameters: String },
}

impl Rotary {
    fn frequencies(&self) -> ModelFrequencies {
        match *self {
            Self::None => ModelFrequencies::Unknown,
            Self::Plain { theta } => ModelFrequencies::Usual { theta },
            Self::Scaled { theta, ref kind, .. } if kind == "default" || kind == "mrope" => {
                ModelFrequencies::Usual { theta }
            }
            Self::Scaled { theta, .. } => ModelFrequencies::Scaled { theta },
        }
    }
}

/// What a model's layers remember of earlier tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Attention {
    /// Keys and values for every token, each from the tokens before it alone.
    Full,
    /// MLA. Give the latent as keys and the rotary part as values, each as one head.
    Latent,
    /// Some layers see only so many of the latest tokens. The store still needs every token's KV:
    /// give it before your decoder drops or rolls it.
    SlidingWindow(usize),
    /// Some layers, such as Mamba's, have a running state. Such a model is refused.
    Recurrent,
    /// Text sees later text, as in an encoder or a prefix-LM such as PaliGemma. Such a model is refused.
    Bidirectional,
}

/// Whose KV a block is: a model, with any adapters and tenant. Different identities share nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub(crate) name: Arc<str>,
    pub(crate) geometry: Geometry,
    pub(crate) digest: [u8; 32],
    pub(crate) retrieval: Option<Rope>,
    frequencies: ModelFrequencies,
    /// The tokens that stand for media, in rising order.
    placeholders: Arc<[u32]>,
}

impl Identity {
    /// The identity of a model, or the reason that its prefixes cannot be cached safely.
    pub fn new(model: &Model) -> Result<Self, Error> {
        let Model { name, revision, geometry, rotary, attention } = model;
        let refuse = |reason: String| Err(Error::UnsupportedModel(reason));
        if ["", "main", "master", "head", "latest"]
            .contains(&revision.trim().to_lowercase().as_str())
            || revision == name
            || revision.starts_with("refs/")
        {
            return refuse(format!(
                "revision {revision:?} does not pin the weights; give a commit hash or a digest"
            ));
        }
        if name.len() > 4096 {
            return refuse("its name is past the limit of 4,096 bytes".into());
        }
        let sizes = [geometry.layers, geometry.kv_heads, geometry.key_dim, geometry.value_dim];
        if sizes.iter().any(|size| !(1..=1 << 14).contains(size)) {
            return refuse(format!("each size in {geometry} must be from 1 to 16,384"));
        }

        if let Rotary::Plain { theta } | Rotary::Scaled { theta, .. } = rotary
            && theta.is_nan()
        {
            return refuse("its rotary theta is NaN".into());
        }

        let mut digest = Digest::new("model")
            .field("name", name)
            .field("revision", revision)
            .field("geometry", format!("{sizes:?} {}", geometry.dtype));
        digest = match attention {
            Attention::Full => digest,
            Attention::Latent => digest.field("latent", []),
            Attention::SlidingWindow(window) => {
                digest.field("window", (*window as u64).to_le_bytes())
            }
            Attention::Bidirectional => {
                return refuse("a prefix's KV depends on the tokens after it".into());
            }
            Attention::Recurrent => {
                return refuse("a recurrent state cannot be rebuilt from keys and values, or cut back to a prefix".into());
            }
        };
        digest = match rotary {
            Rotary::None => digest,
            Rotary::Plain { theta } => digest.field("theta", theta.to_le_bytes()),
            Rotary::Scaled { kind, .. } if !FIXED_SCALINGS.contains(&kind.as_str()) => {
                return refuse(format!(
                    "with {kind:?} rotary scaling, a prefix's keys may depend on the whole prompt's length; {FIXED_SCALINGS:?} are safe"
                ));
            }
            Rotary::Scaled { theta, kind, parameters } => digest
                .field("theta", theta.to_le_bytes())
                .field("scaling", kind)
                .field("parameters", parameters),
        };
        Ok(Self {
            name: name.as_str().into(),
            geometry: *geometry,
            digest: digest.finish(),
            retrieval: None,
            frequencies: rotary.frequencies(),
            placeholders: Arc::default(),
        })
    }

    /// The same with an adapter, such as a LoRA. Give its weights or their digest, and its scale if
    /// that varies; a name does not do, as two adapters can have one.
    #[must_use]
    pub fn with_adapter(&self, weights_or_digest: impl AsRef<[u8]>) -> Self {
        self.with("adapter", weights_or_digest.as_ref())
    }

    /// The same for one tenant, who can then neither use nor detect the blocks of others. Apply
    /// adapters, tenant and retrieval in the same order every time.
    #[must_use]
    pub fn with_tenant(&self, salt: impl AsRef<[u8]>) -> Self {
        self.with("tenant", salt.as_ref())
    }

    /// The same, knowing the tokens that stand for images, sound or video. They look alike for all
    /// media, so one that no [`Media`] covers is then refused, and ends the prefix that a lookup finds.
    ///
    /// This changes no key: blocks that were stored without it are still found.
    #[must_use]
    pub fn with_placeholders(&self, tokens: impl IntoIterator<Item = u32>) -> Self {
        let mut placeholders = self.placeholders.to_vec();
        placeholders.extend(tokens);
        placeholders.sort_unstable();
        Self { placeholders: placeholders.into(), ..self.clone() }
    }

    /// The same for blocks that keep a fingerprint and their tokens, so that a
    /// [`Retriever`](crate::Retriever) can find them. They are apart from those that do not.
    ///
    /// A `rope` whose frequencies are not those of the model's theta is refused.
    pub fn with_retrieval(&self, rope: &Rope) -> Result<Self, Error> {
        rope.check(self.geometry)?;
        rope.check_frequencies(self.frequencies, self.geometry)?;
        // As f32, since the last bits of a power differ from one system to another.
        let frequencies =
            rope.frequencies.iter().flat_map(|&frequency| (frequency as f32).to_le_bytes());
        let scheme: Vec<_> =
            [rope.pairing as u8, rope.side as u8].into_iter().chain(frequencies).collect();
        Ok(Self { retrieval: Some(rope.clone()), ..self.with("retrieval 1", &scheme) })
    }

    /// The KV of one token.
    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// The position of the first placeholder that none of `media` covers, among `tokens` that start at
    /// position `start`.
    pub(crate) fn first_bare_placeholder(
        &self,
        start: usize,
        tokens: &[u32],
        media: &[Media],
    ) -> Option<usize> {
        if self.placeholders.is_empty() {
            return None;
        }
        let is_bare = |&(at, token): &(usize, &u32)| {
            self.placeholders.binary_search(token).is_ok() && !prompt::any_covers(media, at..at + 1)
        };
        (start..).zip(tokens).find(is_bare).map(|(at, _)| at)
    }

    pub(crate) fn with(&self, tag: &str, value: &[u8]) -> Self {
        Self {
            digest: Digest::new("variant").field("of", self.digest).field(tag, value).finish(),
            ..self.clone()
        }
    }
}
