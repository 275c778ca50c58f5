//! Places where a text can be counted in two parts.
//!
//! A cut lies between two characters, and is judged by those alone. It is safe if every stage of the
//! pipeline, in any context, leaves the tokens before it as if the text ended there, and those after
//! it as if the text began one character earlier. So the part after a cut is encoded with that
//! character before it, whose own tokens are then dropped. That takes care of whatever a tokenizer
//! puts at the start of a text.

mod characters;
mod normalizing;
mod splitting;

use std::collections::HashSet;
use std::sync::OnceLock;

use tokenizers::Tokenizer;
use tokenizers::pipeline::{PieceNormalizer, normalize_all};

use self::characters::{may_end_a_part, may_start_a_part};
pub(crate) use self::splitting::Splits;
use self::splitting::Splitting;
use crate::seams::Pipeline;

pub(crate) struct Cuts {
    tokenizer: Tokenizer,
    /// `None` if no cut is known to be safe.
    splitting: Option<Splitting>,
    /// Neighbours within an added token, and last characters with `None`.
    in_added_tokens: HashSet<(char, Option<char>)>,
    /// Whether text that spells a special token is taken as ordinary text.
    splits_special: bool,
    /// Made for the first long stretch with no cut, as that reads the whole vocabulary.
    pipeline: OnceLock<Option<Pipeline>>,
}

impl Cuts {
    /// `json` is the file that `tokenizer` is from. Only its model is read, which no side file changes.
    pub(crate) fn new(tokenizer: &Tokenizer, json: &str, splits_special: bool) -> Self {
        let mut in_added_tokens = HashSet::new();
        for (_, token) in tokenizer.get_added_vocabulary().get_added_tokens_decoder() {
            let normalized = normalize_all(tokenizer.get_normalizers(), &token.content)
                .ok()
                .filter(|_| token.normalized);
            for text in [&*token.content].into_iter().chain(normalized.as_deref()) {
                in_added_tokens
                    .extend(text.chars().zip(text.chars().skip(1).map(Some).chain([None])));
            }
        }
        // A run of spaces may become one delimiter before such a token is looked for.
        if let Some(PieceNormalizer::Metaspace(metaspace)) = tokenizer.get_piece_normalizer() {
            let before_one =
                in_added_tokens.iter().filter(|(_, next)| *next == Some(metaspace.delimiter()));
            in_added_tokens
                .extend(before_one.map(|&(left, _)| (left, Some(' '))).collect::<Vec<_>>());
        }
        let splitting =
            Splitting::of(tokenizer, json).filter(|_| normalizing::is_understood(tokenizer));
        Self {
            tokenizer: tokenizer.clone(),
            splitting,
            in_added_tokens,
            splits_special,
            pipeline: OnceLock::new(),
        }
    }

    /// What finds seams where there are no cuts, if every stage of the tokenizer is understood.
    pub(crate) fn pipeline(&self) -> Option<&Pipeline> {
        let tokenizer = &self.tokenizer;
        let pipeline = self.pipeline.get_or_init(|| {
            let splits = Splits::of(tokenizer).filter(|_| normalizing::is_understood(tokenizer))?;
            Pipeline::new(tokenizer, splits, self.splits_special)
        });
        pipeline.as_ref()
    }

    pub(crate) fn exist(&self) -> bool {
        self.splitting.is_some()
    }

    /// The cuts of `text` within a range of bytes, which may start and end anywhere.
    pub(crate) fn within<'a>(
        &'a self,
        text: &'a str,
        bytes: std::ops::Range<usize>,
    ) -> impl DoubleEndedIterator<Item = usize> + 'a {
        let bytes = if self.exist() { bytes.start.max(1)..bytes.end.min(text.len()) } else { 0..0 };
        bytes.filter(move |&at| {
            let sides = text
                .split_at_checked(at)
                .and_then(|(left, right)| left.chars().next_back().zip(right.chars().next()));
            sides.is_some_and(|(left, right)| {
                may_start_a_part(right) && may_end_a_part(left) && self.is_safe([left, right])
            })
        })
    }

    fn is_safe(&self, pair: [char; 2]) -> bool {
        let is_free = |[left, right]: [char; 2]| {
            [None, Some(right)].iter().all(|&next| !self.in_added_tokens.contains(&(left, next)))
        };
        let normalized = normalizing::normalize(self.tokenizer.get_normalizers(), pair);
        normalized.zip(self.splitting.as_ref()).is_some_and(|(normalized, splitting)| {
            splitting.parts(&self.tokenizer, normalized) && is_free(pair) && is_free(normalized)
        })
    }
}
