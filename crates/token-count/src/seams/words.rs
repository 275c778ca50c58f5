//! Checks that a pattern of GPT-2's family splits an overlap as it splits the whole text.
//!
//! Where such a pattern splits can depend on distant text. Digits go in threes from the first of them,
//! and a line break joins all the spaces before it to an earlier line break. So a seam keeps a short
//! text that stands for all that came before its overlap, and the pattern is run on that.

use std::collections::HashSet;

use tokenizers::Tokenizer;
use tokenizers::pipeline::{PreTokenize, PreTokenizerScratch};

use super::pipeline::Pipeline;

/// No pattern looks back, and more text changes at most the last two words.
const KEPT_WORDS: usize = 3;
/// The characters kept at each end of a long word, which cover any prefix or contraction.
const KEPT_CHARACTERS: usize = 8;
/// Words may change this close to the end of an overlap, as its shared token is further from it.
const UNSETTLED_BYTES: usize = 4;

#[derive(Clone)]
pub(super) struct Context {
    /// Normalized text that leaves the pattern as all the text before the overlap does.
    summary: String,
    /// The words of the summary and the overlap that end before this must stay as they are.
    settled_bytes: usize,
    settled_ends: Vec<usize>,
}

impl Context {
    /// For the end of `window` whose normalized text is `overlap`, if that alone has the same words.
    /// `earlier` is the window's own context.
    pub(super) fn new(
        pipeline: &Pipeline,
        earlier: Option<&Self>,
        window: &str,
        overlap: &str,
    ) -> Option<Self> {
        let pieces = pipeline.pieces(window)?;
        let last = pieces.last()?;
        let lead = match earlier {
            Some(earlier) if pieces.len() == 1 => &earlier.summary,
            _ => prefix(pipeline, last),
        };
        let summary = summarize(pipeline, &format!("{lead}{}", last.strip_suffix(overlap)?))?;
        let settled_bytes = summary.len() + overlap.len().checked_sub(UNSETTLED_BYTES)?;
        let mut settled_ends = ends_if_unchanged(pipeline, &summary, overlap)?;
        settled_ends.retain(|&end| end < settled_bytes);
        Some(Self { summary, settled_bytes, settled_ends })
    }

    /// Whether `window`, which starts with the overlap, has the whole text's words when it is alone, and
    /// leaves the earlier words as they were.
    pub(super) fn keeps_words(&self, pipeline: &Pipeline, window: &str) -> bool {
        let ends = pipeline
            .pieces(window)
            .and_then(|pieces| ends_if_unchanged(pipeline, &self.summary, &pieces[0]));
        ends.is_some_and(|ends| {
            ends.iter().take_while(|&&end| end < self.settled_bytes).eq(&self.settled_ends)
        })
    }
}

/// What the tokenizer puts before a piece of text.
fn prefix(pipeline: &Pipeline, piece: &str) -> &'static str {
    let adds_space = pipeline.tokenizer.get_piece_normalizer().is_some();
    if adds_space && !piece.starts_with(' ') { " " } else { "" }
}

pub(super) fn word_ends(tokenizer: &Tokenizer, text: &str) -> Option<Vec<usize>> {
    let mut spans = Vec::new();
    let pre_tokenizer = tokenizer.get_pre_tokenizer();
    pre_tokenizer.pre_tokenize(text, &mut PreTokenizerScratch::default(), &mut spans).ok()?;
    Some(spans.iter().map(|span| span.range().end).collect())
}

/// Where the words of `summary` and `piece` end, if `piece` alone is split in the same places.
fn ends_if_unchanged(pipeline: &Pipeline, summary: &str, piece: &str) -> Option<Vec<usize>> {
    fn ends_after(ends: &[usize], lead: &str) -> impl Iterator<Item = usize> {
        ends.iter().filter(|&&end| end > lead.len()).map(|end| end - lead.len())
    }
    let prefix = prefix(pipeline, piece);
    let alone = word_ends(&pipeline.tokenizer, &format!("{prefix}{piece}"))?;
    let joined = word_ends(&pipeline.tokenizer, &format!("{summary}{piece}"))?;
    let is_unchanged = ends_after(&alone, prefix).eq(ends_after(&joined, summary));
    is_unchanged.then_some(joined)
}

/// The last words of `text`, without the middles of long ones. Within a word, a pattern moves on from
/// one of its repeats to the next only at a lowercase letter or a line break, so one of each stays.
fn summarize(pipeline: &Pipeline, text: &str) -> Option<String> {
    let mut bounds = vec![0];
    bounds.extend(word_ends(&pipeline.tokenizer, text)?);
    let mut summary = String::new();
    for pair in bounds[bounds.len().saturating_sub(KEPT_WORDS + 1)..].windows(2) {
        let word = &text[pair[0]..pair[1]];
        let middle = KEPT_CHARACTERS..word.chars().count().saturating_sub(KEPT_CHARACTERS);
        let mut seen = HashSet::new();
        for (at, character) in word.chars().enumerate() {
            let may_move_on = character.is_lowercase() || matches!(character, '\r' | '\n');
            if !middle.contains(&at) || may_move_on && seen.insert(character) {
                summary.push(character);
            }
        }
    }
    Some(summary)
}
