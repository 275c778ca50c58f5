//! The tokens that each row consists of now, and the rows that each token is in.
//!
//! A row has a slot for each dimension, and a token sits in the slot of its anchor. Slot `s` holds
//! the id `s` when vacant and `dimensions + token` otherwise, so that a tally of a row's ids needs no
//! branch. The row's weight follows its slots, in the same cache line.

use std::ops::Range;

use bytemuck::Pod;
use prefetch_index::prefetch_index;

use super::pages::Pages;
use super::pairs::Pairs;
use crate::{ABSENT, Bins, Error, Records};

/// Rows looked at before those that matched are tallied, while they are still in the cache.
const BATCH: usize = 256;
const PREFETCH_AHEAD: usize = 24;

pub(super) trait Id: Pod + Eq {
    /// The largest value. As a weight, it stands for any weight that large or larger.
    const LIMIT: usize;
    fn new(value: usize) -> Self;
    fn get(self) -> usize;
}

macro_rules! id {
    ($($int:ty),*) => {$(
        impl Id for $int {
            const LIMIT: usize = <$int>::MAX as usize;
            fn new(value: usize) -> Self {
                value as Self
            }
            fn get(self) -> usize {
                self as usize
            }
        }
    )*};
}
id!(u16, u32);

#[derive(Clone)]
struct Token {
    slot: usize,
    /// Its part of `Table::lists`. Rows that it has left stay there until the list is next walked.
    list: Range<usize>,
}

pub(super) struct Table<'a, I> {
    bins: &'a Bins,
    weights: &'a [u64],
    dimensions: usize,
    stride: usize,
    rows: Pages<I>,
    tokens: Vec<Token>,
    lists: Pages<u32>,
    lists_end: usize,
    /// Weight by id. All zero between calls.
    tally: Vec<u64>,
}

impl<'a, I: Id> Table<'a, I> {
    pub(super) fn new(records: &'a Records) -> Result<Self, Error> {
        let (bins, weights) = (records.bins(), records.weights());
        let dimensions = bins.dimensions();
        let lanes_per_line = 64 / size_of::<I>();
        let stride = (dimensions + 1)
            .next_power_of_two()
            .min((dimensions + 1).next_multiple_of(lanes_per_line));

        let mut rows = Pages::<I>::zeroed(weights.len() * stride)?;
        let mut sizes = vec![0; dimensions + bins.atoms()];
        for ((row, cells), &weight) in
            rows.chunks_exact_mut(stride).zip(records.rows()).zip(weights)
        {
            for (slot, ((id, &cell), &first_atom)) in
                row.iter_mut().zip(cells).zip(bins.first_atoms()).enumerate()
            {
                let value = if cell == ABSENT {
                    slot
                } else {
                    dimensions + first_atom as usize + cell as usize
                };
                *id = I::new(value);
                sizes[value] += 1;
            }
            row[dimensions] = I::new(weight.min(I::LIMIT as u64) as usize);
        }

        // Each entry of a later list uses up a cell, so all of those fit in as much again.
        let mut lists = Pages::zeroed(2 * records.cells().len())?;
        let mut lists_end = 0;
        let mut cursors = Vec::with_capacity(sizes.len());
        for size in &sizes {
            cursors.push(lists_end);
            lists_end += size;
        }
        let lists_of_ids = cursors.iter().zip(&sizes).map(|(&start, size)| start..start + size);
        let atoms = bins.atom_dimensions().zip(lists_of_ids.skip(dimensions));
        let tokens = atoms.map(|(slot, list)| Token { slot: slot.into(), list }).collect();
        let entries = &mut *lists;
        for (index, row) in rows.chunks_exact(stride).enumerate() {
            for id in &row[..dimensions] {
                let cursor = &mut cursors[id.get()];
                entries[*cursor] = index as u32;
                *cursor += 1;
            }
        }
        let tally = vec![0; sizes.len()];
        Ok(Self { bins, weights, dimensions, stride, rows, tokens, lists, lists_end, tally })
    }

    /// [`Self::count_pairs`] before any merge, which can go through the rows in order.
    pub(super) fn count_atom_pairs(&mut self, pairs: &mut Pairs) {
        for (slot, (&bins, &first_atom)) in
            self.bins.counts().iter().zip(self.bins.first_atoms()).enumerate()
        {
            let atoms = first_atom as usize..(first_atom + bins) as usize;
            let lower_ids = self.dimensions + atoms.start;
            if atoms.len() * lower_ids > (self.weights.len() * slot).min(1 << 20) {
                atoms.for_each(|atom| self.count_pairs_of(atom, pairs));
                continue;
            }
            let mut tallies = vec![0; atoms.len() * lower_ids];
            for (row, &weight) in self.rows.chunks_exact(self.stride).zip(self.weights) {
                if let Some(cell) = row[slot].get().checked_sub(lower_ids) {
                    add_weight(&mut tallies[cell * lower_ids..][..lower_ids], &row[..slot], weight);
                }
            }
            for tally in tallies.chunks_exact(lower_ids) {
                pairs.add_token(tally[self.dimensions..].iter().copied().enumerate());
            }
        }
    }

    /// Adds every token to `pairs`, which has none.
    pub(super) fn count_pairs(&mut self, pairs: &mut Pairs) {
        (0..self.tokens.len()).for_each(|token| self.count_pairs_of(token, pairs));
    }

    fn count_pairs_of(&mut self, token: usize, pairs: &mut Pairs) {
        let (Token { slot, list }, id) = (self.tokens[token].clone(), self.id(token));
        let (rows, lists) = (&*self.rows, &*self.lists);
        for position in list.clone() {
            prefetch_index(
                rows,
                lists.get(position + PREFETCH_AHEAD).map_or(0, |&row| row as usize * self.stride),
            );
            let index = lists[position] as usize;
            let row = &rows[index * self.stride..][..=self.dimensions];
            if row[slot] == id {
                tally_row(&mut self.tally, row, || self.weights[index]);
            }
        }
        self.flush_tally(token, list, pairs);
    }

    /// Replaces `parents` by a new token in every row that has both, and brings `pairs` up to date.
    pub(super) fn merge(&mut self, parents: [u32; 2], pairs: &mut Pairs) {
        let child = self.tokens.len();
        let [mut walked, mut probed] = parents.map(|parent| parent as usize);
        if self.tokens[walked].list.len() > self.tokens[probed].list.len() {
            (walked, probed) = (probed, walked);
        }
        let [walked_id, probed_id, child_id] = [walked, probed, child].map(|token| self.id(token));
        let (walked_slot, probed_slot) = (self.tokens[walked].slot, self.tokens[probed].slot);
        let (child_slot, vacated_slot) =
            (walked_slot.min(probed_slot), walked_slot.max(probed_slot));
        self.tally.push(0);

        let (rows, stride) = (&mut *self.rows, self.stride);
        let (earlier_lists, child_list) = self.lists.split_at_mut(self.lists_end);
        let list = &mut earlier_lists[self.tokens[walked].list.clone()];
        list.iter()
            .take(PREFETCH_AHEAD)
            .for_each(|&row| prefetch_index(&*rows, row as usize * stride));
        let (mut kept, mut merged) = (0, 0);
        for batch_start in (0..list.len()).step_by(BATCH) {
            let first_merged = merged;
            for position in batch_start..list.len().min(batch_start + BATCH) {
                if let Some(&later) = list.get(position + PREFETCH_AHEAD) {
                    prefetch_index(&*rows, later as usize * stride);
                }
                let index = list[position];
                let has_walked = rows[index as usize * stride + walked_slot] == walked_id;
                let has_probed = rows[index as usize * stride + probed_slot] == probed_id;
                (list[kept], child_list[merged]) = (index, index);
                kept += usize::from(has_walked & !has_probed);
                merged += usize::from(has_walked & has_probed);
            }
            for &index in &child_list[first_merged..merged] {
                let row = &mut rows[index as usize * stride..][..=self.dimensions];
                (row[child_slot], row[vacated_slot]) = (child_id, I::new(vacated_slot));
                tally_row(&mut self.tally, row, || self.weights[index as usize]);
            }
        }

        let walked_list = &mut self.tokens[walked].list;
        walked_list.end = walked_list.start + kept;
        let list = self.lists_end..self.lists_end + merged;
        self.lists_end = list.end;
        self.tokens.push(Token { slot: child_slot, list: list.clone() });
        for parent in parents {
            pairs.subtract(parent, &self.tally[self.dimensions..]);
        }
        self.flush_tally(child, list, pairs);
    }

    /// Adds `token` to `pairs` with the tally of the rows in `list`, and zeroes the tally.
    fn flush_tally(&mut self, token: usize, list: Range<usize>, pairs: &mut Pairs) {
        let (dimensions, tally) = (self.dimensions, &mut self.tally);
        if tally.len() <= 4 * list.len() * dimensions {
            pairs.add_token(tally[dimensions..][..token].iter().copied().enumerate());
            return tally.fill(0);
        }
        // A large vocabulary's rare token: its few rows say which entries are set.
        let rows = &*self.rows;
        let ids = self.lists[list]
            .iter()
            .flat_map(|&row| &rows[row as usize * self.stride..][..dimensions]);
        let taken =
            ids.map(|id| (id.get().wrapping_sub(dimensions), std::mem::take(&mut tally[id.get()])));
        pairs.add_token(taken.filter(|&(other, _)| other < token));
    }

    fn id(&self, token: usize) -> I {
        I::new(self.dimensions + token)
    }
}

#[inline(always)]
fn tally_row<I: Id>(tally: &mut [u64], row: &[I], heavy_weight: impl FnOnce() -> u64) {
    if let [ids @ .., weight] = row {
        add_weight(
            tally,
            ids,
            if weight.get() < I::LIMIT { weight.get() as u64 } else { heavy_weight() },
        );
    }
}

#[inline(always)]
fn add_weight<I: Id>(tally: &mut [u64], ids: &[I], weight: u64) {
    for id in ids {
        tally[id.get()] += weight;
    }
}
