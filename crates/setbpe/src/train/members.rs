//! The rows that each token is in: a bitset if they are many, else a list.
//!
//! Two frequent tokens meet in few of their rows, and bitsets find those without visiting the rest.

use std::ops::Range;

use super::pages::Pages;
use crate::Error;

/// A token that is in one row of this many has a bitset.
const DENSE_FROM: usize = 128;

#[derive(Clone)]
enum Set {
    /// Where it starts in `words`. Exact.
    Bits(usize),
    /// Its part of `lists`. Rows that the token has left may stay until the list is next walked.
    List(Range<usize>),
}

pub(super) struct Members {
    sets: Vec<Set>,
    dense_from: usize,
    set_words: usize,
    words: Pages<u64>,
    words_end: usize,
    lists: Pages<u32>,
    lists_end: usize,
    word_indices: Vec<u32>,
}

impl Members {
    /// Room for the sets of a table of this size.
    pub(super) fn new(rows: usize, dimensions: usize) -> Result<Self, Error> {
        // Each member of a child's set uses up a cell, so all children have fewer than the atoms.
        let most_members = 2 * rows * dimensions;
        let (dense_from, set_words) = (rows.div_ceil(DENSE_FROM).max(64), rows.div_ceil(64));
        Ok(Self {
            sets: Vec::new(),
            dense_from,
            set_words,
            words: Pages::zeroed(most_members.div_ceil(dense_from) * set_words)?,
            words_end: 0,
            lists: Pages::zeroed(most_members)?,
            lists_end: 0,
            word_indices: vec![0; set_words + 1],
        })
    }

    /// Adds the next token, with room for `size` rows.
    pub(super) fn add_token(&mut self, size: usize) {
        let is_dense = size >= self.dense_from;
        self.sets.push(if is_dense {
            Set::Bits(self.words_end)
        } else {
            Set::List(self.lists_end..self.lists_end)
        });
        if is_dense {
            self.words_end += self.set_words;
        } else {
            self.lists_end += size;
        }
    }

    /// A function that puts a token in a row.
    #[inline(always)]
    pub(super) fn inserter(&mut self) -> impl FnMut(usize, u32) {
        let (sets, words, lists) = (&mut self.sets[..], &mut *self.words, &mut *self.lists);
        move |token, row| match &mut sets[token] {
            Set::Bits(start) => words[*start + row as usize / 64] |= 1 << (row % 64),
            Set::List(list) => {
                lists[list.end] = row;
                list.end += 1;
            }
        }
    }

    /// Appends the rows that `token` is in, and perhaps some that it has left.
    pub(super) fn list(&self, token: usize, out: &mut Vec<u32>) {
        match self.sets[token].clone() {
            Set::List(list) => out.extend_from_slice(&self.lists[list]),
            Set::Bits(start) => (0..)
                .zip(&self.words[start..][..self.set_words])
                .for_each(|(index, &word)| push_bits(index, word, out)),
        }
    }

    /// Takes the rows that have both `tokens` out of their sets, and appends them to `common`.
    ///
    /// A list's rows are given to `sift`, with the list's token and the other. It appends those
    /// that have both, moves those that have the first alone to the front, and returns their number.
    pub(super) fn take_common(
        &mut self,
        [mut walked, mut other]: [usize; 2],
        common: &mut Vec<u32>,
        sift: impl FnOnce(&mut [u32], [usize; 2], &mut Vec<u32>) -> usize,
    ) {
        let walk_len = |token: usize| {
            if let Set::List(list) = &self.sets[token] { list.len() } else { usize::MAX }
        };
        if walk_len(walked) > walk_len(other) {
            (walked, other) = (other, walked);
        }
        let (words, other_set) = (&mut *self.words, self.sets[other].clone());
        match (&mut self.sets[walked], other_set) {
            (Set::List(list), other_set) => {
                list.end =
                    list.start + sift(&mut self.lists[list.clone()], [walked, other], common);
                if let Set::Bits(start) = other_set {
                    common
                        .iter()
                        .for_each(|&row| words[start + row as usize / 64] &= !(1 << (row % 64)));
                }
            }
            (&mut Set::Bits(first), Set::Bits(second)) => {
                let ranges = [first, second].map(|start| start..start + self.set_words);
                let [first, second] =
                    words.get_disjoint_mut(ranges).expect("each token has its own words");
                let mut found = 0;
                for (index, (a, b)) in (0..).zip(first.iter().zip(&*second)) {
                    self.word_indices[found] = index;
                    found += usize::from(a & b != 0);
                }
                for &index in &self.word_indices[..found] {
                    let both = first[index as usize] & second[index as usize];
                    first[index as usize] ^= both;
                    second[index as usize] ^= both;
                    push_bits(index, both, common);
                }
            }
            (Set::Bits(_), Set::List(_)) => {
                unreachable!("a list is walked in preference to a bitset")
            }
        }
    }
}

#[inline(always)]
fn push_bits(word_index: u32, mut word: u64, rows: &mut Vec<u32>) {
    while word != 0 {
        rows.push(word_index * 64 + word.trailing_zeros());
        word &= word - 1;
    }
}
