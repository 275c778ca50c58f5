//! What seams need to know of a tokenizer.

use std::collections::HashSet;

use tokenizers::normalizers::{ReplacePattern, StripAccents};
use tokenizers::piece_normalizers::Metaspace;
use tokenizers::pipeline::{
    Model, Normalize, Normalizer, PieceNormalizer, PreTokenizer, Segment, SpecialSegmentIterator,
    normalize_all,
};
use tokenizers::pre_tokenizers::SplitPattern;
use tokenizers::{SplitDelimiterBehavior as Behavior, Tokenizer};

use super::MAX_UNCUT_BYTES;
use crate::cuts::Splits;

pub(crate) struct Pipeline {
    pub(super) tokenizer: Tokenizer,
    pub(super) splits: Splits,
    pub(super) model: ModelKind,
    /// No token, added or not, is more bytes of text than this.
    pub(super) longest_token: usize,
    /// No token of the model is more characters than this.
    pub(super) longest_in_characters: usize,
    /// The added tokens that are matched wherever their text stands.
    pub(super) added: HashSet<u32>,
    /// Whether text that spells a special token is taken as ordinary text.
    splits_special: bool,
}

pub(super) enum ModelKind {
    Bpe,
    /// WordPiece or a list of words. A word of more characters than `limit` is one unknown token.
    WholeWords {
        limit: usize,
    },
    /// Each word starts with the delimiter of this `Metaspace`.
    Unigram(Metaspace),
}

impl Pipeline {
    /// `None` if it can have no seams.
    pub(crate) fn new(tokenizer: &Tokenizer, splits: Splits, splits_special: bool) -> Option<Self> {
        let mut longest_token = 1;
        let mut longest_in_characters = 1;
        for (token, _) in tokenizer.get_vocab(false) {
            longest_token = longest_token.max(token.len());
            longest_in_characters = longest_in_characters.max(token.chars().count());
        }
        // Such a vocabulary spells each byte as a character.
        if is_byte_level(tokenizer) {
            longest_token = longest_in_characters;
        }
        let mut added = HashSet::new();
        for (id, token) in tokenizer.get_added_vocabulary().get_added_tokens_decoder() {
            longest_token = longest_token.max(token.content.len());
            let is_split = splits_special && token.special;
            if !token.single_word && !is_split {
                added.insert(id);
            }
        }
        let model = match (tokenizer.get_model(), splits) {
            (Model::BPE(_), _) => ModelKind::Bpe,
            (Model::WordPiece(model), Splits::Locally) => {
                ModelKind::WholeWords { limit: model.max_input_chars_per_word()? }
            }
            (Model::WordLevel(_), Splits::Locally) => {
                ModelKind::WholeWords { limit: longest_token }
            }
            (Model::Unigram(_), _) => ModelKind::Unigram(word_delimiter(tokenizer)?),
            _ => return None,
        };
        Some(Self {
            tokenizer: tokenizer.clone(),
            splits,
            model,
            longest_token,
            longest_in_characters,
            added,
            splits_special,
        })
    }

    /// How many bytes of text a token most likely stands for.
    pub(super) fn width(&self, id: u32) -> usize {
        let token = self.tokenizer.id_to_token(id).unwrap_or_default();
        if is_byte_level(&self.tokenizer) && !self.added.contains(&id) {
            token.chars().count()
        } else if token.starts_with("<0x") {
            1
        } else {
            token.replace('▁', " ").len()
        }
    }

    /// The normalized text before, between and after the added tokens. There is always one piece more
    /// than there are added tokens.
    pub(super) fn pieces(&self, text: &str) -> Option<Vec<String>> {
        #[cfg(test)]
        crate::tests::record_work(text.len());
        let added = self.tokenizer.get_added_vocabulary();
        let mut pieces = vec![String::new()];
        for segment in SpecialSegmentIterator::new(text, added, false, self.splits_special) {
            let Segment::Text { text, .. } = segment else {
                pieces.push(String::new());
                continue;
            };
            let normalized = normalize_all(self.tokenizer.get_normalizers(), text).ok()?;
            for segment in
                SpecialSegmentIterator::new(&normalized, added, true, self.splits_special)
            {
                match segment {
                    Segment::Text { text, .. } => pieces.last_mut()?.push_str(text),
                    Segment::SpecialToken(_) => pieces.push(String::new()),
                }
            }
        }
        Some(pieces)
    }

    /// The length of a prefix that is more than `budget` tokens, whatever follows it. It is found without
    /// encoding, as it has more characters than so many tokens can hold.
    pub(crate) fn prefix_over(&self, text: &str, budget: usize) -> Option<usize> {
        if matches!(self.model, ModelKind::WholeWords { .. }) {
            return None;
        }
        // Whitespace may be dropped, and unknown characters may fuse into one token.
        let takes_room = |character: &char| {
            !character.is_whitespace()
                && (is_byte_level(&self.tokenizer)
                    || self.tokenizer.token_to_id(character.encode_utf8(&mut [0; 4])).is_some())
        };
        // The text that follows can change the last few characters.
        let needed = budget.saturating_add(8).saturating_mul(self.longest_token);
        let mut bytes = needed;
        while bytes < text.len().min(MAX_UNCUT_BYTES) {
            let end = text.floor_char_boundary(bytes);
            if self.pieces(&text[..end])?.concat().chars().filter(takes_room).count() >= needed {
                return Some(end);
            }
            bytes *= 2;
        }
        None
    }

    /// Whether normalizers change the text before `overlap` and the text after it independently.
    pub(super) fn normalizes_apart(&self, overlap: &str) -> bool {
        let mut text = overlap.to_owned();
        for normalizer in self.tokenizer.get_normalizers() {
            // Where such a pattern repeats, its matches depend on where the repeats began.
            if let Normalizer::Replace(replace) = normalizer
                && let ReplacePattern::String(pattern) = replace.pattern()
                && pattern.chars().count() > 1
                && text.contains(pattern.as_str())
            {
                return false;
            }
            let Ok(normalized) = normalizer.normalize(&text) else { return false };
            text = normalized.into_owned();
        }
        // Marks reorder and compose at any distance, but never across a few other characters.
        self.tokenizer.get_normalizers().is_empty()
            || StripAccents::new().normalize(&text).is_ok_and(|rest| rest.chars().count() >= 8)
    }
}

fn is_byte_level(tokenizer: &Tokenizer) -> bool {
    matches!(tokenizer.get_model(), Model::BPE(bpe) if bpe.is_byte_level())
}

/// The `Metaspace` of a tokenizer that splits before its delimiter, and nowhere else.
fn word_delimiter(tokenizer: &Tokenizer) -> Option<Metaspace> {
    let PieceNormalizer::Metaspace(metaspace) = tokenizer.get_piece_normalizer()? else {
        return None;
    };
    let PreTokenizer::Split(split) = tokenizer.get_pre_tokenizer() else { return None };
    let starts_words = split.behavior == Behavior::MergedWithNext
        && split.pattern == SplitPattern::String(metaspace.delimiter().into());
    starts_words.then(|| metaspace.clone())
}
