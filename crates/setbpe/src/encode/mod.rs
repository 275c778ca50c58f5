//! Applies the lowest-ranked rule whose two tokens are present, until none is.
//!
//! There are two ways, whose costs differ in kind: one row's grows with the square of the
//! dimensions, and a block of rows' with the vocabulary.

mod block;
mod row;

use rayon::prelude::*;

use self::block::{BLOCK_ROWS, BlockEncoder};
use crate::rules::NO_TOKEN;
use crate::{Error, Vocabulary};

const ROWS_PER_TASK: usize = 32 * BLOCK_ROWS;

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
    /// or more, this is several times faster than [`Self::encode`], and thousands take all cores.
    pub fn encode_rows(&self, cells: &[i32]) -> Result<TokenRows, Error> {
        if self.bins().check_rows(cells)? <= ROWS_PER_TASK || rayon::current_num_threads() == 1 {
            return Ok(self.encode_checked(cells));
        }
        let parts = cells.par_chunks(ROWS_PER_TASK * self.bins().dimensions());
        let parts: Vec<_> = parts.map(|cells| self.encode_checked(cells)).collect();
        let mut all = TokenRows::default();
        all.tokens.reserve(parts.iter().map(|part| part.tokens.len()).sum());
        for TokenRows { tokens, ends } in parts {
            all.ends.extend(ends.iter().map(|end| all.tokens.len() + end));
            all.tokens.extend(tokens);
        }
        Ok(all)
    }

    fn encode_checked(&self, cells: &[i32]) -> TokenRows {
        let dimensions = self.bins().dimensions();
        let rows = cells.len() / dimensions;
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
        TokenRows { tokens, ends }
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
