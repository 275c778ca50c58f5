//! A block's key is a digest of its parent's key and its own tokens, so it stands for its whole prefix.
//!
//! Keys name files. A change to how they are made is a new format, and needs a new `DOMAIN`.

use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{Identity, Media, Prompt};

const DOMAIN: &str = "kv-blocks store 1";

/// A digest of tagged, length-prefixed fields: no two lists of fields read the same.
pub(crate) struct Digest(blake3::Hasher);

impl Digest {
    pub(crate) fn new(of: &str) -> Self {
        Self(blake3::Hasher::new()).field(DOMAIN, of)
    }

    pub(crate) fn field(mut self, tag: &str, value: impl AsRef<[u8]>) -> Self {
        for bytes in [tag.as_bytes(), value.as_ref()] {
            self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        }
        self
    }

    pub(crate) fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub(crate) [u8; 32]);

impl Key {
    /// Enough for statistics and for guessing, never for serving a block.
    pub(crate) fn short(&self) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[0])
    }

    pub(crate) fn parse(hex: &str) -> Option<Self> {
        let is_canonical = !hex.bytes().any(|digit| digit.is_ascii_uppercase());
        blake3::Hash::from_hex(hex).ok().filter(|_| is_canonical).map(|hash| Self(hash.into()))
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.short());
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// A block's place in the forest of prefixes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Link {
    pub(crate) key: Key,
    pub(crate) parent: Option<Key>,
}

/// What a prefix's first key is made from.
pub(crate) fn root(identity: &Identity, block_size: usize) -> Key {
    Key(Digest::new("root")
        .field("identity", identity.digest)
        .field("block size", (block_size as u64).to_le_bytes())
        .finish())
}

/// The link of the block after `parent`, or of a first block. `media` are those that start in it.
pub(crate) fn link(
    identity: &Identity,
    parent: Option<Key>,
    tokens: &[u32],
    media: &[Media],
) -> Link {
    let seed = parent.unwrap_or_else(|| root(identity, tokens.len()));
    let mut hasher = blake3::Hasher::new_keyed(&seed.0);
    // The root fixes the number of tokens, so whatever follows them can only be media.
    hasher.update(bytemuck::cast_slice(tokens));
    for medium in media {
        let at = [medium.tokens.start as u64, medium.tokens.end as u64];
        hasher.update(bytemuck::cast_slice(&at)).update(&medium.digest);
    }
    Link { key: Key(hasher.finalize().into()), parent }
}

/// The links of a prompt's full blocks, up to any placeholder that stands for no medium.
pub(crate) fn links(identity: &Identity, block_size: usize, prompt: Prompt<'_>) -> Vec<Link> {
    let bare = identity.first_bare_placeholder(0, prompt.tokens, prompt.media);
    let tokens = &prompt.tokens[..bare.unwrap_or(prompt.tokens.len())];
    let mut links: Vec<Link> = Vec::with_capacity(tokens.len() / block_size);
    for (depth, block) in tokens.chunks_exact(block_size).enumerate() {
        let parent = links.last().map(|link| link.key);
        let media = prompt.media_in(depth * block_size..(depth + 1) * block_size);
        links.push(link(identity, parent, block, media));
    }
    links
}
