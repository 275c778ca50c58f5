//! Encodes a block of rows, by applying every merge in turn to all of them.
//!
//! A token is the set of the rows that have it, one bit a row, so a merge is an AND and two XORs.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u64x4};

use crate::{ABSENT, Vocabulary};

const WORDS: usize = 4;
pub(super) const BLOCK_ROWS: usize = 64 * WORDS;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct RowSet([u64; WORDS]);

pub(super) struct BlockEncoder<'a> {
    vocabulary: &'a Vocabulary,
    /// By token. All empty between blocks.
    sets: Vec<RowSet>,
    /// Tokens that are in some row, and then those words of their sets that have a bit.
    live_tokens: Vec<u32>,
    live_words: Vec<u32>,
}

impl<'a> BlockEncoder<'a> {
    pub(super) fn new(vocabulary: &'a Vocabulary) -> Self {
        let most_live = BLOCK_ROWS * vocabulary.bins().dimensions() + 1;
        Self {
            vocabulary,
            sets: vec![RowSet::default(); vocabulary.vocab_size()],
            live_tokens: vec![0; most_live],
            live_words: vec![0; most_live],
        }
    }

    /// Writes each token to its row's anchor in `by_anchor`, which has the shape of `cells`.
    pub(super) fn encode(&mut self, cells: &[i32], by_anchor: &mut [u32]) {
        let bins = self.vocabulary.bins();
        for (row, cells) in cells.chunks_exact(bins.dimensions()).enumerate() {
            for (&cell, &first_atom) in cells.iter().zip(bins.first_atoms()) {
                let atom = first_atom as usize + cell.max(0) as usize;
                self.sets[atom].0[row / 64] |= u64::from(cell != ABSENT) << (row % 64);
            }
        }
        dispatch!(Level::new(), simd => {
            self.merge_all(simd);
            self.drain(by_anchor);
        });
    }

    #[inline(always)]
    fn merge_all<S: Simd>(&mut self, simd: S) {
        let sets = &mut self.sets[..];
        for (child, parents) in (self.vocabulary.bins().atoms()..).zip(self.vocabulary.merges()) {
            let [left, right] = [parents[0] as usize, parents[1] as usize];
            let (in_left, in_right) =
                (u64x4::from_slice(simd, &sets[left].0), u64x4::from_slice(simd, &sets[right].0));
            let in_both = in_left & in_right;
            (in_left ^ in_both).store_slice(&mut sets[left].0);
            (in_right ^ in_both).store_slice(&mut sets[right].0);
            in_both.store_slice(&mut sets[child].0);
        }
    }

    /// Which sets have bits, and how many, is unpredictable. So each list is filtered without a
    /// branch, by writing every item and advancing past those that stay.
    #[inline(always)]
    fn drain(&mut self, by_anchor: &mut [u32]) {
        let (sets, live_tokens, live_words) =
            (&mut self.sets[..], &mut self.live_tokens[..], &mut self.live_words[..]);
        let (mut tokens, mut words) = (0, 0);
        for (token, set) in (0..).zip(&*sets) {
            live_tokens[tokens] = token;
            tokens += usize::from(set.0 != [0; WORDS]);
        }
        for &token in &live_tokens[..tokens] {
            for (word, bits) in (token * WORDS as u32..).zip(sets[token as usize].0) {
                live_words[words] = word;
                words += usize::from(bits != 0);
            }
        }
        let dimensions = self.vocabulary.bins().dimensions();
        while words > 0 {
            for turn in 0..std::mem::take(&mut words) {
                let word = live_words[turn];
                let (token, part) = (word / WORDS as u32, word as usize % WORDS);
                let bits = &mut sets[token as usize].0[part];
                let row = 64 * part + bits.trailing_zeros() as usize;
                by_anchor
                    [row * dimensions + usize::from(self.vocabulary.parent_anchors(token)[0])] =
                    token;
                *bits &= *bits - 1;
                live_words[words] = word;
                words += usize::from(*bits != 0);
            }
        }
    }
}
