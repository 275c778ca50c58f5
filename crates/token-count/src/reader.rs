//! Counts a stream of any length, holding a few blocks of it at a time.

use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::counter::{LONGEST_WHOLE_PART, PART_BYTES};
use crate::seams::{MAX_UNCUT_BYTES, Mark, Seams, Stretch};
use crate::{Error, TokenCounter};

const BLOCK_BYTES: usize = 2 * PART_BYTES;

/// Text that ends at a cut or at the end. Its first `start` bytes are the character before it.
#[derive(Default)]
struct Block {
    text: String,
    start: usize,
}

struct Blocks<'a, R> {
    counter: &'a TokenCounter,
    /// `None` at the end.
    reader: Option<R>,
    /// Read, and not yet handed out.
    pending: Block,
    /// The start of a character whose end has not been read.
    bytes: Vec<u8>,
    /// Bytes of the stream that are in `pending` or before it.
    offset: u64,
    /// Those of `pending`, once it is too long to be handed out.
    seams: Option<Seams>,
    /// The tokens of such text.
    uncut_tokens: &'a AtomicU64,
}

impl TokenCounter {
    /// How many tokens all of a reader's UTF-8 text is, on all cores and in bounded memory.
    pub fn count_reader(&self, reader: impl Read + Send) -> Result<u64, Error> {
        let uncut_tokens = AtomicU64::new(0);
        let mut blocks = Blocks {
            counter: self,
            reader: Some(reader),
            pending: Block::default(),
            bytes: Vec::new(),
            offset: 0,
            seams: None,
            uncut_tokens: &uncut_tokens,
        };
        let first = blocks.next_block()?;
        if blocks.reader.is_none() {
            return Ok(self.count(&first.text)? as u64 + uncut_tokens.into_inner());
        }
        let count = |block: Result<Block, Error>| {
            let Block { text, start } = block?;
            self.parts(&text, start..text.len(), PART_BYTES)
                .map(|part| Ok(self.count_part(&text, part)? as u64))
                .sum::<Result<u64, Error>>()
        };
        let rest = std::iter::from_fn(|| blocks.reader.is_some().then(|| blocks.next_block()));
        let all = [Ok(first)].into_iter().chain(rest);
        let tokens = all.par_bridge().map(count).sum::<Result<u64, Error>>()?;
        Ok(tokens + uncut_tokens.into_inner())
    }
}

impl<R: Read> Blocks<'_, R> {
    /// After an error, there is no reader.
    fn next_block(&mut self) -> Result<Block, Error> {
        while let Some(mut reader) = self.reader.take() {
            self.bytes.reserve(BLOCK_BYTES);
            let read = reader
                .by_ref()
                .take(BLOCK_BYTES as u64)
                .read_to_end(&mut self.bytes)
                .map_err(Error::Read)?;
            let searched = self.pending.text.len();
            self.take_characters(read < BLOCK_BYTES)?;
            if read < BLOCK_BYTES {
                break;
            }
            let Block { text, start } = &self.pending;
            let cut =
                self.counter.cuts.within(text, searched.max(start + 1)..text.len()).next_back();
            if let Some(cut) = cut {
                let before = text.floor_char_boundary(cut - 1);
                let rest = Block { text: text[before..].into(), start: cut - before };
                let block = self.take_pending(cut)?;
                self.pending = rest;
                self.reader = Some(reader);
                return Ok(block);
            }
            if text.len() > LONGEST_WHOLE_PART {
                self.follow_uncut_text()?;
            }
            self.reader = Some(reader);
        }
        self.take_pending(self.pending.text.len())
    }

    /// The pending text up to `end`, or an empty block if that has been counted here.
    fn take_pending(&mut self, end: usize) -> Result<Block, Error> {
        let Some(mut seams) = self.seams.take() else {
            let mut block = std::mem::take(&mut self.pending);
            block.text.truncate(end);
            return Ok(block);
        };
        let tokens = seams.count(self.stretch(end)).map_err(|error| self.in_stream(error))?;
        self.uncut_tokens.fetch_add(tokens as u64, Ordering::Relaxed);
        Ok(Block::default())
    }

    /// Counts along text with no cut, and drops what is too far back to be encoded again.
    fn follow_uncut_text(&mut self) -> Result<(), Error> {
        let mut seams = self.seams.take().unwrap_or_default();
        let Block { text, .. } = &self.pending;
        let stretch = self.stretch(text.len());
        seams.prepare(stretch).map_err(|error| self.in_stream(error))?;
        let has_seams = seams.resume_at(stretch.cut) > stretch.cut.bytes;
        if has_seams && text.len() > MAX_UNCUT_BYTES + MAX_UNCUT_BYTES / 4 {
            let dropped = text.floor_char_boundary(text.len() - MAX_UNCUT_BYTES);
            self.pending.text.drain(..dropped);
            self.pending.start = 0;
            seams.forget_before(dropped);
        }
        self.seams = Some(seams);
        Ok(())
    }

    fn stretch(&self, end: usize) -> Stretch<'_> {
        let cut = Mark { bytes: self.pending.start, tokens: 0 };
        Stretch { counter: self.counter, text: &self.pending.text[..end], cut }
    }

    /// Makes an offset within `pending` one within the stream.
    fn in_stream(&self, error: Error) -> Error {
        let Error::NoCut { offset } = error else { return error };
        Error::NoCut { offset: offset + self.offset - self.pending.text.len() as u64 }
    }

    /// Moves whole characters from `bytes` to `pending`.
    fn take_characters(&mut self, is_last: bool) -> Result<(), Error> {
        // The last character may be unfinished, so it waits for the next block.
        let tail = self.bytes.len().saturating_sub(4)..self.bytes.len();
        let last_start = tail.rev().find(|&at| self.bytes[at] & 0xc0 != 0x80).filter(|_| !is_last);
        let whole = &self.bytes[..last_start.unwrap_or(self.bytes.len())];
        let text = str::from_utf8(whole)
            .map_err(|error| Error::NotUtf8 { offset: self.offset + error.valid_up_to() as u64 })?;
        self.pending.text.push_str(text);
        self.offset += text.len() as u64;
        self.bytes.drain(..text.len());
        Ok(())
    }
}
