//! Counts a stream of any length, holding a few blocks of it at a time.

use std::io::Read;

use rayon::prelude::*;

use crate::counter::PART_BYTES;
use crate::{Error, TokenCounter};

/// The longest stretch of a reader's text that may have no safe cut, as it is held whole: 64 MiB.
pub const MAX_UNCUT_BYTES: usize = 64 << 20;

const BLOCK_BYTES: usize = 2 * PART_BYTES;

/// Text that ends at a cut or at the end. Its first `start` bytes are the character before it.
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
}

impl TokenCounter {
    /// How many tokens all of a reader's UTF-8 text is, on all cores and in bounded memory.
    pub fn count_reader(&self, reader: impl Read + Send) -> Result<u64, Error> {
        let pending = Block { text: String::new(), start: 0 };
        let mut blocks =
            Blocks { counter: self, reader: Some(reader), pending, bytes: Vec::new(), offset: 0 };
        let first = blocks.next_block()?;
        if blocks.reader.is_none() {
            return Ok(self.count(&first.text)? as u64);
        }
        let count = |block: Result<Block, Error>| {
            let Block { text, start } = block?;
            self.parts(&text, start..text.len(), PART_BYTES)
                .map(|part| Ok(self.count_part(&text, part)? as u64))
                .sum::<Result<u64, Error>>()
        };
        let rest = std::iter::from_fn(|| blocks.reader.is_some().then(|| blocks.next_block()));
        [Ok(first)].into_iter().chain(rest).par_bridge().map(count).sum()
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
            let Block { text, start } = &mut self.pending;
            let cut =
                self.counter.cuts.within(text, searched.max(*start + 1)..text.len()).next_back();
            if cut.is_none() && text.len() - *start > MAX_UNCUT_BYTES {
                return Err(Error::NoCut { offset: self.offset - (text.len() - *start) as u64 });
            }
            self.reader = Some(reader);
            if let Some(cut) = cut {
                let before = text.floor_char_boundary(cut - 1);
                let rest = Block { text: text[before..].into(), start: cut - before };
                text.truncate(cut);
                return Ok(std::mem::replace(&mut self.pending, rest));
            }
        }
        Ok(Block { text: std::mem::take(&mut self.pending.text), start: self.pending.start })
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
