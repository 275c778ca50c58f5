//! Counts a long stretch that has no cut, such as DNA, a window at a time.
//!
//! A cut is safe whatever follows it. A seam is a place from which counting can usually go on, and it
//! is checked against the text that follows each time that it is used. If it does not hold, an earlier
//! one is tried, and at last the cut before them all. So seams save work, and never change a result.

mod lattice;
mod limit;
mod overlap;
mod pipeline;
mod words;

use self::lattice::{Lattice, Resumed};
use self::limit::MAX_BYTES_OF_WORDS;
pub use self::limit::MAX_UNCUT_BYTES;
use self::overlap::{Overlap, Window};
pub(crate) use self::pipeline::Pipeline;
use crate::counter::PART_BYTES;
use crate::{Error, TokenCounter};

/// Ordinary text has a cut sooner than this, and so never pays for a seam.
const BYTES_TO_FIRST_SEAM: usize = 2048;
const BYTES_BETWEEN_SEAMS: usize = 512;

/// A place in a text, and the tokens that the text would be if it ended there.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    pub(crate) bytes: usize,
    pub(crate) tokens: usize,
}

#[derive(Clone)]
struct Seam {
    mark: Mark,
    /// How many bytes before the mark are read again.
    lead: usize,
    kind: Kind,
}

#[derive(Clone)]
enum Kind {
    Overlap(Overlap),
    Lattice(Lattice),
}

/// The seams that have been found in one text, in order.
#[derive(Clone, Default)]
pub(crate) struct Seams {
    list: Vec<Seam>,
    /// Where the last search for a seam was.
    searched: usize,
    /// Whether the start of the text is gone, so that counting can go on only from a seam.
    has_lost_cut: bool,
    /// For a tokenizer with no seams: how far the text is known to be of ordinary words.
    ordinary_to: usize,
}

/// The text from a cut, or from 0, up to any place.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub(crate) counter: &'a TokenCounter,
    /// It ends where the stretch does.
    pub(crate) text: &'a str,
    pub(crate) cut: Mark,
}

impl Seams {
    /// The tokens of the text, those before the cut included.
    pub(crate) fn count(&mut self, stretch: Stretch<'_>) -> Result<usize, Error> {
        let Stretch { counter, text, cut } = stretch;
        if text.len() - cut.bytes < BYTES_TO_FIRST_SEAM {
            return Ok(cut.tokens + counter.count_part(text, cut.bytes..text.len())?);
        }
        self.walk(stretch, None)
    }

    /// The ids that the stretch adds to the text before its cut, which must have 0 as its tokens.
    pub(crate) fn encode(stretch: Stretch<'_>) -> Result<Vec<u32>, Error> {
        let mut ids = Vec::new();
        Self::default().walk(stretch, Some(&mut ids))?;
        Ok(ids)
    }

    /// Finds seams in a stretch that will grow, and refuses it if they are too far apart.
    pub(crate) fn prepare(&mut self, stretch: Stretch<'_>) -> Result<(), Error> {
        // Nobody needs this count, so searches that fail grow further and further apart.
        let start = self.resume_at(stretch.cut);
        let has_doubled = stretch.text.len() - start > 2 * self.searched.saturating_sub(start);
        if has_doubled && stretch.counter.cuts.pipeline().is_some() {
            self.count(stretch)?;
        }
        self.check_limit(stretch)
    }

    /// Where counting goes on from: the last seam, or else the cut.
    pub(crate) fn resume_at(&self, cut: Mark) -> usize {
        self.last_after(cut).map_or(cut.bytes, |seam| seam.mark.bytes)
    }

    /// For a text that has changed after its first `bytes`.
    pub(crate) fn forget_after(&mut self, bytes: usize) {
        self.list.truncate(self.list.partition_point(|seam| seam.mark.bytes <= bytes));
        if self.searched > bytes {
            self.searched = 0;
        }
        self.ordinary_to = self.ordinary_to.min(bytes);
    }

    /// For a text that has lost its first `bytes`.
    pub(crate) fn forget_before(&mut self, bytes: usize) {
        self.list.retain(|seam| seam.mark.bytes - seam.lead >= bytes);
        for seam in &mut self.list {
            seam.mark.bytes -= bytes;
        }
        self.searched = self.searched.saturating_sub(bytes);
        self.has_lost_cut = true;
    }

    fn last_after(&self, cut: Mark) -> Option<&Seam> {
        self.list.last().filter(|seam| seam.mark.bytes > cut.bytes)
    }

    fn check_limit(&mut self, Stretch { counter, text, cut }: Stretch<'_>) -> Result<(), Error> {
        let start = self.resume_at(cut);
        let too_long = Error::NoCut { offset: start as u64 };
        if self.has_lost_cut && self.list.is_empty() {
            return Err(too_long);
        }
        let len = text.len() - start;
        if len <= MAX_UNCUT_BYTES {
            return Ok(());
        }
        if len > MAX_BYTES_OF_WORDS || counter.cuts.pipeline().is_some() {
            return Err(too_long);
        }
        let unseen = self.ordinary_to.max(start);
        let ordinary = limit::ordinary_len(&counter.tokenizer, &text[unseen..]).ok_or(too_long)?;
        self.ordinary_to = unseen + ordinary;
        Ok(())
    }

    /// Whether to search for a seam at the end.
    fn is_due(&self, stretch: Stretch<'_>) -> bool {
        let start = self.resume_at(stretch.cut);
        let least =
            if start == stretch.cut.bytes { BYTES_TO_FIRST_SEAM } else { BYTES_BETWEEN_SEAMS };
        stretch.text.len() - start >= least
            && stretch.text.len() >= self.searched + BYTES_BETWEEN_SEAMS
    }

    fn walk(
        &mut self,
        stretch: Stretch<'_>,
        mut ids: Option<&mut Vec<u32>>,
    ) -> Result<usize, Error> {
        let Stretch { counter, text, cut } = stretch;
        self.forget_after(text.len());
        loop {
            let start = self.resume_at(cut);
            let size = PART_BYTES.max(4 * self.searched.saturating_sub(start));
            let is_last = text.len() - start <= size || counter.cuts.pipeline().is_none();
            let end = if is_last { text.len() } else { text.ceil_char_boundary(start + size) };
            let tokens =
                self.step(Stretch { text: &text[..end], ..stretch }, ids.as_deref_mut())?;
            if end == text.len() {
                return Ok(tokens);
            }
            self.searched = end;
        }
    }

    /// Counts one window, from the last seam that holds, and looks for a seam at its end.
    fn step(&mut self, stretch: Stretch<'_>, ids: Option<&mut Vec<u32>>) -> Result<usize, Error> {
        let mut to_drop = 1;
        let window = loop {
            self.check_limit(stretch)?;
            let Some(seam) = self.last_after(stretch.cut) else {
                break Window::from_cut(stretch)?;
            };
            match &seam.kind {
                Kind::Overlap(overlap) => {
                    if let Some(window) = overlap.resume(seam, stretch)? {
                        break window;
                    }
                }
                Kind::Lattice(lattice) => match lattice.resume(seam, stretch) {
                    Some(Resumed::WordEnds(window)) => break window,
                    Some(Resumed::WordGoesOn(next)) => {
                        let tokens = next.mark.tokens;
                        if self.is_due(stretch) {
                            self.list.push(next);
                        }
                        return Ok(tokens);
                    }
                    None => {}
                },
            }
            // One character can undo every seam of a long run, so more are dropped each time.
            let first = self.list.partition_point(|seam| seam.mark.bytes <= stretch.cut.bytes);
            self.list.truncate(self.list.len().saturating_sub(to_drop).max(first));
            self.searched = 0;
            to_drop *= 2;
        };
        if self.is_due(stretch)
            && let Some(pipeline) = stretch.counter.cuts.pipeline()
        {
            self.searched = stretch.text.len();
            let mut seam = Overlap::find(pipeline, &window, stretch)?;
            if seam.is_none() && ids.is_none() {
                seam = Lattice::find(pipeline, &window, stretch.text);
            }
            self.list.extend(seam);
        }
        if let Some(ids) = ids {
            ids.truncate(window.tokens_before);
            ids.extend(&window.ids);
        }
        Ok(window.total())
    }
}
