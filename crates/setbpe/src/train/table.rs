//! The tokens that each row consists of now.
//!
//! A row has a slot for each dimension, and a token sits in the slot of its anchor. Slot `s` holds
//! the id `s` when vacant and `dimensions + token` otherwise, so that a tally of a row's ids needs no
//! branch. The row's weight follows its slots, in the same cache line.

use bytemuck::Pod;
use prefetch_index::prefetch_index;

use super::members::Members;
use super::pages::Pages;
use super::pairs::Pairs;
use crate::{ABSENT, Bins, Error, Records};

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

pub(super) struct Table<'a, I> {
    bins: &'a Bins,
    weights: &'a [u64],
    dimensions: usize,
    stride: usize,
    rows: Pages<I>,
    /// By token.
    slots: Vec<usize>,
    members: Members,
    /// The rows that are being tallied.
    tallied: Vec<u32>,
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

        let mut members = Members::new(weights.len(), dimensions)?;
        sizes[dimensions..].iter().for_each(|&size| members.add_token(size));
        let mut insert = members.inserter();
        for (index, row) in (0..).zip(rows.chunks_exact(stride)) {
            let atoms = row[..dimensions].iter().filter_map(|id| id.get().checked_sub(dimensions));
            atoms.for_each(|atom| insert(atom, index));
        }
        drop(insert);
        let (slots, tally) =
            (bins.atom_dimensions().map(usize::from).collect(), vec![0; sizes.len()]);
        Ok(Self {
            bins,
            weights,
            dimensions,
            stride,
            rows,
            slots,
            members,
            tallied: Vec::new(),
            tally,
        })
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
        (0..self.slots.len()).for_each(|token| self.count_pairs_of(token, pairs));
    }

    fn count_pairs_of(&mut self, token: usize, pairs: &mut Pairs) {
        let (slot, id) = (self.slots[token], self.id(token));
        self.members.list(token, &mut self.tallied);
        self.tally_rows(|row| row[slot] == id);
        self.flush_tally(token, pairs);
    }

    /// Replaces `parents` by a new token in every row that has both, and brings `pairs` up to date.
    pub(super) fn merge(&mut self, parents: [u32; 2], pairs: &mut Pairs) {
        let (rows, stride) = (&*self.rows, self.stride);
        let sift = |list: &mut [u32], tokens: [usize; 2], common: &mut Vec<u32>| {
            let [own, other] =
                tokens.map(|token| (self.slots[token], I::new(self.dimensions + token)));
            let (mut kept, mut taken) = (0, 0);
            common.resize(list.len(), 0);
            for position in 0..list.len() {
                prefetch_ahead(rows, stride, list, position);
                let (index, row) =
                    (list[position], &rows[list[position] as usize * stride..][..stride]);
                let (has_own, has_other) = (row[own.0] == own.1, row[other.0] == other.1);
                (list[kept], common[taken]) = (index, index);
                kept += usize::from(has_own & !has_other);
                taken += usize::from(has_own & has_other);
            }
            common.truncate(taken);
            kept
        };
        self.members.take_common(parents.map(|parent| parent as usize), &mut self.tallied, sift);

        let [left, right] = parents.map(|parent| self.slots[parent as usize]);
        let (child, slot, vacated) = (self.slots.len(), left.min(right), left.max(right));
        self.slots.push(slot);
        self.tally.push(0);
        self.members.add_token(self.tallied.len());
        let mut insert = self.members.inserter();
        self.tallied.iter().for_each(|&row| insert(child, row));
        drop(insert);

        let id = self.id(child);
        self.tally_rows(|row| {
            (row[slot], row[vacated]) = (id, I::new(vacated));
            true
        });
        for parent in parents {
            pairs.subtract(parent, &self.tally[self.dimensions..]);
        }
        self.flush_tally(child, pairs);
    }

    /// Adds the weight of each row in `tallied` that `prepare` admits to all of its ids.
    #[inline(always)]
    fn tally_rows(&mut self, mut prepare: impl FnMut(&mut [I]) -> bool) {
        let (rows, tally) = (&mut *self.rows, &mut self.tally[..]);
        for (position, &index) in self.tallied.iter().enumerate() {
            prefetch_ahead(rows, self.stride, &self.tallied, position);
            let (ids, rest) = rows[index as usize * self.stride..].split_at_mut(self.dimensions);
            if prepare(ids) {
                let weight = rest[0].get();
                add_weight(
                    tally,
                    ids,
                    if weight < I::LIMIT { weight as u64 } else { self.weights[index as usize] },
                );
            }
        }
    }

    /// Adds `token` to `pairs` with the tally, and empties that.
    fn flush_tally(&mut self, token: usize, pairs: &mut Pairs) {
        let (dimensions, tally, rows) = (self.dimensions, &mut self.tally, &*self.rows);
        if tally.len() <= 4 * self.tallied.len() * dimensions {
            pairs.add_token(tally[dimensions..][..token].iter().copied().enumerate());
            tally.fill(0);
        } else {
            // A large vocabulary's rare token: its few rows say which entries are set.
            let ids = self
                .tallied
                .iter()
                .flat_map(|&row| &rows[row as usize * self.stride..][..dimensions]);
            let taken = ids.map(|id| {
                (id.get().wrapping_sub(dimensions), std::mem::take(&mut tally[id.get()]))
            });
            pairs.add_token(taken.filter(|&(other, _)| other < token));
        }
        self.tallied.clear();
    }

    fn id(&self, token: usize) -> I {
        I::new(self.dimensions + token)
    }
}

#[inline(always)]
fn prefetch_ahead<I>(rows: &[I], stride: usize, indices: &[u32], position: usize) {
    if let Some(&later) = indices.get(position + PREFETCH_AHEAD) {
        prefetch_index(rows, later as usize * stride);
    }
}

#[inline(always)]
fn add_weight<I: Id>(tally: &mut [u64], ids: &[I], weight: u64) {
    let (fours, rest) = ids.as_chunks::<4>();
    for four in fours {
        four.iter().for_each(|id| tally[id.get()] += weight);
    }
    rest.iter().for_each(|id| tally[id.get()] += weight);
}
