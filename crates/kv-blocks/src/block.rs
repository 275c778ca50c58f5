use std::ops::Range;

use crate::{Error, Kv, copy};

/// Up to a block size of consecutive tokens in a [`BlockPool`](crate::BlockPool).
#[derive(Clone, Debug)]
pub struct Block {
    pub(crate) index: usize,
    pub(crate) tokens: Range<usize>,
    pub(crate) capacity: usize,
    /// One for each call that added tokens, so that adding more never recopies the earlier ones.
    pub(crate) pieces: Vec<Kv>,
}

impl Block {
    /// The block's position in its pool.
    pub fn index(&self) -> usize {
        self.index
    }

    /// The positions of its tokens in the pool.
    pub fn tokens(&self) -> Range<usize> {
        self.tokens.clone()
    }

    /// Whether it holds a whole block size of tokens.
    pub fn is_full(&self) -> bool {
        self.room() == 0
    }

    /// Its keys and values. A block that was filled by one call gives them without a copy.
    pub fn kv(&self) -> Result<Kv, Error> {
        copy::join(&self.pieces.iter().collect::<Vec<_>>())
    }

    pub(crate) fn room(&self) -> usize {
        self.capacity - self.tokens.len()
    }

    /// Adds `piece`, whose `tokens` must fit, or changes nothing.
    pub(crate) fn push(&mut self, piece: Kv, tokens: usize) -> Result<(), Error> {
        // Off the host each piece costs a kernel launch at every read, so a full block is made one.
        if tokens == self.room() && !copy::is_on_host(&piece) {
            self.pieces =
                vec![copy::join(&self.pieces.iter().chain([&piece]).collect::<Vec<_>>())?];
        } else {
            self.pieces.push(piece);
        }
        self.tokens.end += tokens;
        Ok(())
    }
}
