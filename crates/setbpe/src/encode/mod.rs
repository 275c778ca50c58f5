//! Applies the lowest-ranked rule whose two tokens are present, until none is.
//!
//! There are two ways, whose costs differ in kind: one row's grows with the square of the
//! dimensions, and a block of rows' with the vocabulary.

mod block;
mod row;

use self::block::{BLOCK_ROWS, BlockEncoder};
use crate::rules::NO_TOKEN;
use crate::{Error, Vocabulary};

/// The tokens of many rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenRows {
    tokens: Vec<u32>,
    ends: Vec<usize>,
}

impl TokenRows {
    /// All tokens, row after row.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Each row's tokens.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        self.ends.iter().enumerate().map(move |(row, &end)| &self.tokens[start(row)..end])
    }
}

impl Vocabulary {
    /// The tokens of one row, in the order of their anchors.
    pub fn encode(&self, row: &[i32]) -> Result<Vec<u32>, Error> {
        self.check_row_length(row.len())?;
        self.bins().check_rows(row)?;
        let mut tokens = vec![NO_TOKEN; row.len()];
        row::encode(self, row, &mut tokens);
        let kept = close_gaps(&mut tokens, 0, 0..row.len());
        tokens.truncate(kept);
        Ok(tokens)
    }

    /// The tokens of every row in `cells`, which holds them one after another. For hundreds of rows
    /// or more, this is several times faster than [`Self::encode`].
    pub fn encode_rows(&self, cells: &[i32]) -> Result<TokenRows, Error> {
        let (rows, dimensions) = (self.bins().check_rows(cells)?, self.bins().dimensions());
        let (mut tokens, mut ends) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
        let mut blocks = None;
        for cells in cells.chunks(BLOCK_ROWS * dimensions) {
            let start = tokens.len();
            tokens.resize(start + cells.len(), NO_TOKEN);
            let by_anchor = &mut tokens[start..];
            if cells.len() * (dimensions + 4) > self.vocab_size() {
                blocks.get_or_insert_with(|| BlockEncoder::new(self)).encode(cells, by_anchor);
            } else {
                let rows =
                    cells.chunks_exact(dimensions).zip(by_anchor.chunks_exact_mut(dimensions));
                rows.for_each(|(cells, by_anchor)| row::encode(self, cells, by_anchor));
            }
            let mut end = start;
            for row_start in (start..tokens.len()).step_by(dimensions) {
                end = close_gaps(&mut tokens, end, row_start..row_start + dimensions);
                ends.push(end);
            }
            tokens.truncate(end);
        }
        Ok(TokenRows { tokens, ends })
    }
}

/// Moves the tokens in `row` down to `end`, less its vacant anchors, and returns the new end.
fn close_gaps(tokens: &mut [u32], mut end: usize, row: std::ops::Range<usize>) -> usize {
    for position in row {
        let token = tokens[position];
        tokens[end] = token;
        end += usize::from(token != NO_TOKEN);
    }
    end
}
