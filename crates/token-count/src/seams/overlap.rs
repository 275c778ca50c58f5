//! Seams at which two encodings overlap and agree.
//!
//! Take the tokens of a text, those of its last few hundred bytes alone (the overlap), and those of the
//! overlap with more text after it. Suppose that all three have one token in the same place. Then the
//! longer text is the first list up to that token, and the last list from there on.
//!
//! For BPE that holds because a list of tokens is the encoding of its word exactly if each two
//! neighbours are the encoding of their own text. Any two neighbours in the joined list are neighbours in
//! one of the two encodings. It remains to know that the words are the same, which `words` checks.
//! Other models need a boundary between words in the overlap, or a word that is too long to be known.

use super::pipeline::{ModelKind, Pipeline};
use super::words::Context;
use super::{Kind, Mark, Seam, Stretch};
use crate::Error;
use crate::cuts::Splits;

/// An overlap has at least this many tokens, and the last half of them must agree.
const OVERLAP_TOKENS: usize = 16;

/// The end of a text, encoded from a cut or a seam.
pub(super) struct Window {
    /// Where the encoded text starts, which is before the cut or the seam.
    pub(super) start: usize,
    /// The cut or the seam.
    pub(super) from: usize,
    /// The last ids of the whole text.
    pub(super) ids: Vec<u32>,
    pub(super) tokens_before: usize,
    pub(super) context: Option<Context>,
}

impl Window {
    pub(super) fn from_cut(Stretch { counter, text, cut }: Stretch<'_>) -> Result<Self, Error> {
        Ok(Self {
            start: text.floor_char_boundary(cut.bytes.saturating_sub(1)),
            from: cut.bytes,
            ids: counter.encode_at_once(text, cut.bytes..text.len())?,
            tokens_before: cut.tokens,
            context: None,
        })
    }

    pub(super) fn total(&self) -> usize {
        self.tokens_before + self.ids.len()
    }
}

#[derive(Clone)]
pub(super) struct Overlap {
    /// The first ids of the overlap alone. The seam holds if more text leaves them as they are.
    leading: Vec<u32>,
    /// How many of the overlap's first ids are not those of the whole text.
    skipped: usize,
    /// How many ids after those are.
    agreed: usize,
    /// What a pattern needs to know of the text before the overlap.
    context: Option<Context>,
}

impl Overlap {
    /// The window from this seam to the end of the stretch, if the seam holds.
    pub(super) fn resume(
        &self,
        seam: &Seam,
        stretch: Stretch<'_>,
    ) -> Result<Option<Window>, Error> {
        let start = seam.mark.bytes - seam.lead;
        let text = &stretch.text[start..];
        if let Some((context, pipeline)) =
            self.context.as_ref().zip(stretch.counter.cuts.pipeline())
            && !context.keeps_words(pipeline, text)
        {
            return Ok(None);
        }
        let mut ids = stretch.counter.encode_at_once(text, 0..text.len())?;
        if !ids.starts_with(&self.leading) {
            return Ok(None);
        }
        ids.drain(..self.skipped);
        Ok(Some(Window {
            start,
            from: seam.mark.bytes,
            ids,
            tokens_before: seam.mark.tokens - self.agreed,
            context: self.context.clone(),
        }))
    }

    /// A seam at the end of a window.
    pub(super) fn find(
        pipeline: &Pipeline,
        window: &Window,
        stretch: Stretch<'_>,
    ) -> Result<Option<Seam>, Error> {
        let text = stretch.text;
        for start in starts(pipeline, window, text) {
            let ids = stretch.counter.encode_at_once(&text[start..], 0..text.len() - start)?;
            let pairs = ids.iter().rev().zip(window.ids.iter().rev());
            let agreed = pairs.take_while(|(ours, whole)| ours == whole).count();
            let candidate = Candidate { pipeline, window, stretch, start, ids, agreed };
            if let Some(overlap) = candidate.prove() {
                let mark = Mark { bytes: text.len(), tokens: window.total() };
                let lead = text.len() - start;
                return Ok(Some(Seam { mark, lead, kind: Kind::Overlap(overlap) }));
            }
        }
        Ok(None)
    }
}

/// Where an overlap might start, the most likely place first.
fn starts(pipeline: &Pipeline, window: &Window, text: &str) -> Vec<usize> {
    let before_end = |bytes| text.floor_char_boundary(text.len().saturating_sub(bytes));
    let least = 2 * pipeline.longest_token;
    let mut starts = match pipeline.model {
        ModelKind::Bpe => {
            let mut bytes = 0;
            for (tokens, &id) in window.ids.iter().rev().enumerate() {
                if tokens >= OVERLAP_TOKENS && bytes >= least {
                    break;
                }
                bytes += pipeline.width(id);
            }
            // A run of one character agrees only if the overlap starts in step with its tokens. A space
            // that the tokenizer puts first can shift that place by up to a token.
            let in_step = before_end(bytes.max(least));
            let earlier = text[..in_step].char_indices().rev();
            let earlier = earlier.map(|(at, _)| at).take(pipeline.longest_token);
            [in_step].into_iter().chain(earlier).collect()
        }
        // A character takes up to four bytes. If normalizers drop many, only a longer overlap will do.
        ModelKind::WholeWords { limit } => {
            vec![before_end(limit.saturating_add(least).saturating_mul(4)), window.from]
        }
        ModelKind::Unigram(_) => vec![before_end(2 * least), window.from],
    };
    starts.retain(|&start| start >= window.from);
    starts
}

/// An overlap that may make a seam.
struct Candidate<'a> {
    pipeline: &'a Pipeline,
    window: &'a Window,
    stretch: Stretch<'a>,
    start: usize,
    /// Of the overlap alone.
    ids: Vec<u32>,
    /// How many of the last of them are also the whole text's last.
    agreed: usize,
}

impl Candidate<'_> {
    fn text(&self) -> &str {
        &self.stretch.text[self.start..]
    }

    fn is_blank(&self) -> bool {
        self.text().chars().all(char::is_whitespace)
    }

    fn overlap(&self, skipped: usize, leading: usize, context: Option<Context>) -> Overlap {
        let agreed = self.ids.len() - skipped;
        Overlap { leading: self.ids[..leading].to_vec(), skipped, agreed, context }
    }

    fn prove(&self) -> Option<Overlap> {
        let pipeline = self.pipeline;
        if matches!(pipeline.model, ModelKind::Unigram(_)) && self.is_blank() {
            return self.prove_by_collapse();
        }
        if !pipeline.normalizes_apart(self.text()) {
            return None;
        }
        let pieces = pipeline.pieces(self.text())?;
        match (&pipeline.model, pieces.as_slice()) {
            (ModelKind::Unigram(metaspace), _) => {
                // The model too can give an added token's id, as for an unknown character within a word.
                let added_ids = self.ids.iter().filter(|id| pipeline.added.contains(id)).count();
                let all_part_words = added_ids < pieces.len();
                self.prove_by_boundaries(|id| {
                    let token = pipeline.tokenizer.id_to_token(id).unwrap_or_default();
                    token.starts_with(metaspace.delimiter())
                        || all_part_words && pipeline.added.contains(&id)
                })
            }
            (ModelKind::WholeWords { limit }, [piece]) => self.prove_by_length(piece, *limit),
            (ModelKind::Bpe, [piece]) => self.prove_by_merges(piece),
            _ => self.prove_by_boundaries(|id| pipeline.added.contains(&id)),
        }
    }

    /// The first token that agrees, if so much agrees that no one token could span it all. The
    /// overlap's very first is passed over, as it may be part of a word taken for a whole one.
    fn first_shared(&self) -> Option<usize> {
        let first = (self.ids.len() - self.agreed).max(1);
        let bytes: usize = self.ids.get(first..)?.iter().map(|&id| self.pipeline.width(id)).sum();
        (bytes >= self.pipeline.longest_token).then_some(first)
    }

    fn prove_by_merges(&self, piece: &str) -> Option<Overlap> {
        let shared = self.first_shared().filter(|_| self.agreed > OVERLAP_TOKENS / 2)?;
        let context = match self.pipeline.splits {
            Splits::Locally => None,
            Splits::ByPattern => {
                let window = &self.stretch.text[self.window.start..];
                Some(Context::new(self.pipeline, self.window.context.as_ref(), window, piece)?)
            }
        };
        Some(self.overlap(shared, shared + 1, context))
    }

    /// Nothing crosses a token that starts a word. The first such token is final if another follows it.
    fn prove_by_boundaries(&self, starts_a_word: impl Fn(u32) -> bool) -> Option<Overlap> {
        let shared = self.first_shared()?;
        let mut starts = (shared..self.ids.len()).filter(|&at| starts_a_word(self.ids[at]));
        let first = starts.next()?;
        starts.next().map(|_| self.overlap(shared, first + 1, None))
    }

    /// Either a word starts within so long a text, or its one word is unknown however it goes on.
    fn prove_by_length(&self, piece: &str, limit: usize) -> Option<Overlap> {
        let is_long = piece.chars().count() > limit + self.pipeline.longest_token;
        // An added token may yet swallow whitespace, and the tokens of it that came earlier.
        let has_blank_tokens = self.is_blank() && !self.ids.is_empty();
        let skipped = self.ids.len() - self.agreed;
        (is_long && !has_blank_tokens).then(|| self.overlap(skipped, skipped, None))
    }

    /// Whitespace that becomes one delimiter or none, and changes the next word as the whole run does.
    fn prove_by_collapse(&self) -> Option<Overlap> {
        let added_by_a_word = |start: usize| {
            let count = |text: &str| self.stretch.counter.encode_at_once(text, 0..text.len()).ok();
            let text = &self.stretch.text[start..];
            let before = count(text)?;
            let after = count(&format!("{text}x"))?;
            after.get(before.len().checked_sub(self.agreed)?..).map(<[u32]>::to_vec)
        };
        let collapses = self.ids.len() <= 1
            && self.agreed == self.ids.len()
            && added_by_a_word(self.start)? == added_by_a_word(self.window.start)?;
        collapses.then(|| self.overlap(0, 0, None))
    }
}
