use std::fmt;

use memchr::memmem;

use crate::seams::{Mark, Seams, Stretch};
use crate::{Error, TokenCounter};

/// What an edit makes us count again, at most, on either side of it.
const PIECE_BYTES: usize = 4096;
/// A longer piece has a stretch with no cut, and is worth seams.
const LONG_PIECE: usize = 2 * PIECE_BYTES;
/// A piece is closed once it is this long.
const SHORTEST_PIECE: usize = 128;

/// The count of a text that grows, or is sent again with changes. Only what is new is encoded.
///
/// It keeps a copy of the text. After an error it is as it was.
#[derive(Clone)]
pub struct RunningCount {
    counter: TokenCounter,
    text: String,
    /// Cuts in order, each with the tokens before it.
    marks: Vec<Mark>,
    /// Where counting can go on within long stretches that have no cut.
    seams: Seams,
    tokens: usize,
}

impl TokenCounter {
    /// A running count of a text that starts empty.
    pub fn running(&self) -> RunningCount {
        RunningCount {
            counter: self.clone(),
            text: String::new(),
            marks: Vec::new(),
            seams: Seams::default(),
            tokens: 0,
        }
    }
}

impl RunningCount {
    /// The tokens of the whole text.
    pub fn count(&self) -> usize {
        self.tokens
    }

    /// The whole text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Appends `more`, and gives the new count.
    pub fn push(&mut self, more: &str) -> Result<usize, Error> {
        let (len, last) = (self.text.len(), self.marks.last().copied().unwrap_or_default());
        self.text.push_str(more);
        let mut marks = Marks {
            counter: &self.counter,
            text: &self.text,
            seams: &mut self.seams,
            last,
            new: Vec::new(),
        };
        match marks.finish(len).map(|tokens| (tokens, marks.new)) {
            Ok((tokens, new)) => {
                self.marks.extend(new);
                self.tokens = tokens;
                Ok(tokens)
            }
            Err(error) => {
                self.text.truncate(len);
                self.seams.forget_after(len);
                Err(error)
            }
        }
    }

    /// Replaces the text, and gives the new count. Stretches that it shares with the old one, in the
    /// same order, are not encoded again: a chat may drop its oldest turns or earlier reasoning.
    pub fn set(&mut self, text: &str) -> Result<usize, Error> {
        let shared = text.floor_char_boundary(common_prefix(self.text.as_bytes(), text.as_bytes()));
        self.seams.forget_after(shared);
        let outcome = self.replace_after(shared, text);
        if outcome.is_err() {
            self.seams.forget_after(shared);
        }
        outcome
    }

    /// `text` starts with `shared` bytes of the old one.
    fn replace_after(&mut self, shared: usize, text: &str) -> Result<usize, Error> {
        // A cut also depends on the character after it.
        let kept = self.marks.partition_point(|mark| mark.bytes < shared);
        let last = self.marks[..kept].last().copied().unwrap_or_default();
        let mut marks =
            Marks { counter: &self.counter, text, seams: &mut self.seams, last, new: Vec::new() };

        // A seam at the end of a long stretch is lost whenever that end changes. One here may last.
        if shared - last.bytes > LONG_PIECE {
            marks.count_stretch(shared)?;
        }

        // After each search that fails, the next passes over more pieces and looks further.
        let (mut piece, mut stride) = (kept, 1);
        while let Some(&[from, to]) = self.marks.get(piece..piece + 2) {
            let (start, end) = (
                self.text.floor_char_boundary(from.bytes - 1),
                self.text.ceil_char_boundary(to.bytes + 1),
            );
            let (needle, lead) = (&self.text.as_bytes()[start..end], from.bytes - start);
            let search_from = marks.last.bytes.saturating_sub(lead);
            let reach = needle.len() + 4 * PIECE_BYTES * stride;
            let rest = &text.as_bytes()[search_from..text.len().min(search_from + reach)];
            if let Some(found) =
                rest.starts_with(needle).then_some(0).or_else(|| memmem::find(rest, needle))
            {
                marks.count_to(search_from + found + lead)?;
                marks.add(to.bytes - from.bytes, to.tokens - from.tokens);
                (piece, stride) = (piece + 1, 1);
            } else {
                (piece, stride) = (piece + stride, 2 * stride);
            }
        }
        self.tokens = marks.finish(0)?;
        self.marks.splice(kept.., marks.new);
        self.text.replace_range(shared.., &text[shared..]);
        Ok(self.tokens)
    }
}

/// Marks that are being added to a text.
struct Marks<'a> {
    counter: &'a TokenCounter,
    text: &'a str,
    seams: &'a mut Seams,
    last: Mark,
    new: Vec<Mark>,
}

impl Marks<'_> {
    fn add(&mut self, bytes: usize, tokens: usize) {
        self.last = Mark { bytes: self.last.bytes + bytes, tokens: self.last.tokens + tokens };
        self.new.push(self.last);
    }

    /// The tokens of the text up to `end`, which has no cut worth a mark after the last one.
    fn count_stretch(&mut self, end: usize) -> Result<usize, Error> {
        self.seams.count(Stretch { counter: self.counter, text: &self.text[..end], cut: self.last })
    }

    fn count_to(&mut self, cut: usize) -> Result<(), Error> {
        while self.last.bytes < cut {
            let start = self.last.bytes;
            let search_from = (start + PIECE_BYTES).max(self.seams.resume_at(self.last));
            let end = self.counter.cuts.within(self.text, search_from..cut).next().unwrap_or(cut);
            let tokens = if end - start > LONG_PIECE {
                self.count_stretch(end)? - self.last.tokens
            } else {
                self.counter.count_part(self.text, start..end)?
            };
            self.add(end - start, tokens);
        }
        Ok(())
    }

    /// The count of the whole text, which has no cut worth a mark before `searched`.
    fn finish(&mut self, searched: usize) -> Result<usize, Error> {
        let searched = searched.max(self.seams.resume_at(self.last));
        let bytes = searched.max(self.last.bytes + SHORTEST_PIECE)..self.text.len();
        if let Some(cut) = self.counter.cuts.within(self.text, bytes).next_back() {
            self.count_to(cut)?;
        }
        self.count_stretch(self.text.len())
    }
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    const BLOCK: usize = 4096;
    let blocks =
        a.chunks_exact(BLOCK).zip(b.chunks_exact(BLOCK)).take_while(|(a, b)| a == b).count();
    let start = blocks * BLOCK;
    let words = a[start..].as_chunks::<16>().0.iter().zip(b[start..].as_chunks::<16>().0);
    let start = start + 16 * words.take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

impl fmt::Debug for RunningCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunningCount")
            .field("bytes", &self.text.len())
            .field("tokens", &self.tokens)
            .finish()
    }
}
