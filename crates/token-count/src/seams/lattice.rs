//! Seams within a long word of a Unigram model.
//!
//! Unigram takes the best-scoring way to split a whole word, so one more character can change its first
//! token. The best splits of its last few prefixes are all that later ones depend on, though. A seam keeps
//! their scores and their numbers of tokens, which gives counts but no ids.

use std::collections::VecDeque;

use tokenizers::models::unigram::Unigram;
use tokenizers::piece_normalizers::{Metaspace, PrependScheme, WhitespaceMatch};
use tokenizers::pipeline::Model;

use super::overlap::Window;
use super::pipeline::{ModelKind, Pipeline};
use super::{Kind, Mark, Seam, Stretch};

/// How far below the vocabulary's lowest score SentencePiece puts an unknown character.
const UNKNOWN_PENALTY: f64 = 10.0;

/// The best split of one prefix of the word.
#[derive(Clone, Copy, Default)]
struct Split {
    bytes: usize,
    score: f64,
    tokens: usize,
    ends_unknown: bool,
}

#[derive(Clone)]
pub(super) struct Lattice {
    /// For each prefix at which a later token can start, from the shortest to the whole word.
    splits: VecDeque<Split>,
    /// The word, from the end of the shortest of those prefixes.
    tail: String,
}

pub(super) enum Resumed {
    /// The seam at the end of the stretch.
    WordGoesOn(Seam),
    /// It has the ids of the words that follow.
    WordEnds(Window),
}

impl Lattice {
    /// For a whole word, less the delimiter that the tokenizer may put before it.
    fn of(pipeline: &Pipeline, delimiter: Option<char>, word: &str) -> Option<Self> {
        let mut lattice = Self { splits: [Split::default()].into(), tail: String::new() };
        lattice.extend(pipeline, delimiter.into_iter().chain(word.chars()))?;
        Some(lattice)
    }

    /// A seam at the end of a window whose last word is long.
    pub(super) fn find(pipeline: &Pipeline, window: &Window, text: &str) -> Option<Seam> {
        let ModelKind::Unigram(metaspace) = &pipeline.model else { return None };
        let pieces = pipeline.pieces(&text[window.start..])?;
        let piece = pieces.last()?;
        let starts_the_text = window.start == 0 && pieces.len() == 1;
        let gets_a_delimiter = match metaspace.prepend() {
            PrependScheme::Always => starts_the_text || pieces.len() > 1,
            PrependScheme::First => starts_the_text,
            _ => false,
        };
        let word = match piece.rsplit_once(|character| parts_words(metaspace, character)) {
            Some((_, word)) if metaspace.prepend() == PrependScheme::Always => word,
            Some((before, word)) if gets_a_delimiter || !before.trim().is_empty() => word,
            None if gets_a_delimiter => piece,
            _ => return None,
        };
        let lattice = Self::of(pipeline, Some(metaspace.delimiter()), word)?;
        lattice.into_seam(pipeline, text, window.total()).filter(|seam| word.len() > seam.lead)
    }

    /// Counts from this seam to the end of the stretch, if the seam holds.
    pub(super) fn resume(&self, seam: &Seam, stretch: Stretch<'_>) -> Option<Resumed> {
        let pipeline = stretch.counter.cuts.pipeline()?;
        let ModelKind::Unigram(metaspace) = &pipeline.model else { return None };
        let start = seam.mark.bytes - seam.lead;
        let text = &stretch.text[start..];
        let [lead] = <[String; 1]>::try_from(pipeline.pieces(&text[..seam.lead])?).ok()?;
        let pieces = pipeline.pieces(text)?;
        let word = pieces[0].split(|character| parts_words(metaspace, character)).next()?;

        let mut lattice = self.clone();
        lattice.extend(pipeline, word.strip_prefix(&lead)?.chars())?;
        let tokens = seam.mark.tokens - self.tokens() + lattice.tokens();
        if pieces == [word] {
            return lattice.into_seam(pipeline, stretch.text, tokens).map(Resumed::WordGoesOn);
        }

        // The tokenizer takes the end of the long word for a whole word, whose tokens are dropped.
        let delimiter =
            (metaspace.prepend() != PrependScheme::Never).then(|| metaspace.delimiter());
        let dropped = Self::of(pipeline, delimiter, word)?.tokens();
        let ids =
            stretch.counter.encode_at_once(text, 0..text.len()).ok()?.get(dropped..)?.to_vec();
        let from = seam.mark.bytes;
        Some(Resumed::WordEnds(Window { start, from, ids, tokens_before: tokens, context: None }))
    }

    fn into_seam(self, pipeline: &Pipeline, text: &str, tokens: usize) -> Option<Seam> {
        // Enough to hold the start of any added token, and whatever a normalizer joins to the next text.
        let start =
            text.floor_char_boundary(text.len().checked_sub(4 * pipeline.longest_token + 64)?);
        let mark = Mark { bytes: text.len(), tokens };
        let seam = Seam { mark, lead: text.len() - start, kind: Kind::Lattice(self) };
        pipeline.normalizes_apart(&text[start..]).then_some(seam)
    }

    fn tokens(&self) -> usize {
        self.splits.back().map_or(0, |split| split.tokens)
    }

    fn extend(&mut self, pipeline: &Pipeline, more: impl Iterator<Item = char>) -> Option<()> {
        let Model::Unigram(model) = pipeline.tokenizer.get_model() else { return None };
        if model.byte_fallback() {
            return None;
        }
        for character in more {
            self.tail.push(character);
            let best = self.best_split(model)?;
            self.splits.push_back(best);
            while self.splits.len() > pipeline.longest_in_characters {
                self.splits.pop_front();
                self.tail.remove(0);
            }
        }
        Some(())
    }

    /// For the word as it now ends. Sums and ties are as in `tokenizers`: the longest last token wins.
    fn best_split(&self, model: &Unigram) -> Option<Split> {
        let unknown = model.unk_id()?;
        let tail_start = self.splits.front()?.bytes;
        let mut best: Option<Split> = None;
        for (number, before) in (1..).zip(&self.splits) {
            let (id, score) = match model.token_to_id(&self.tail[before.bytes - tail_start..]) {
                Some(id) => (id, model.vocab()[id as usize].1),
                None if number == self.splits.len() => {
                    (unknown, model.min_score() - UNKNOWN_PENALTY)
                }
                None => continue,
            };
            let score = score + before.score;
            if best.is_none_or(|best| score > best.score) {
                let ends_unknown = id == unknown;
                // Unknown characters in a row are one token.
                let tokens = before.tokens + usize::from(!(ends_unknown && before.ends_unknown));
                let bytes = tail_start + self.tail.len();
                best = Some(Split { bytes, score, tokens, ends_unknown });
            }
        }
        best
    }
}

fn parts_words(metaspace: &Metaspace, character: char) -> bool {
    character == metaspace.delimiter()
        || character == ' '
        || metaspace.whitespace_match() == WhitespaceMatch::AnyUnicode && character.is_whitespace()
}
