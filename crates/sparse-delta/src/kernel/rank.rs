//! The k largest of a few dozen differences, the lower column first among equals.
//!
//! Each gets a 31-bit key: the top of its magnitude, then its column. A key's rank is the number of
//! larger keys, which vectors count without a branch. Only where the k-th and the next key share
//! their magnitude bits does the rest of the magnitude matter.

use std::cmp::Reverse;

use fearless_simd::prelude::*;

use super::Pick;
use super::select::SLACK;

/// Counting is quadratic; past this many, sorting is faster.
const COUNT_UP_TO: usize = 400;
/// More than this many over k are worth dropping before the counting.
const SURPLUS: usize = 24;

pub(super) struct Ranker {
    column_mask: u32,
    len: usize,
    keys: Vec<u32>,
    weights: Vec<f32>,
    ranks: Vec<i32>,
    /// Indices into `keys`, largest key first.
    order: Vec<u32>,
}

impl Ranker {
    pub(super) fn new(genes: usize, room: usize) -> Self {
        Self {
            column_mask: genes.next_power_of_two() as u32 - 1,
            len: 0,
            keys: vec![0; room + 2 * SLACK],
            weights: vec![0.0; room],
            ranks: vec![0; room + 2 * SLACK],
            order: vec![0; room],
        }
    }

    /// Lowers a cutoff so that it never parts differences whose keys share their magnitude bits.
    #[inline(always)]
    pub(super) fn round_cutoff(&self, cutoff: f32) -> f32 {
        f32::from_bits(cutoff.to_bits() & !self.column_mask)
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Keeps those of `differences` that reach `cutoff` and are not zero.
    #[inline(always)]
    pub(super) fn offer<S: Simd>(&mut self, differences: S::f32s, columns: S::u32s, cutoff: f32) {
        let lanes = S::f32s::LEN;
        let magnitudes = differences.abs();
        let keep = magnitudes.bitcast::<S::i32s>().simd_gt((cutoff.to_bits() as i32 - 1).max(0));
        let keys = (magnitudes.bitcast::<S::u32s>() | self.column_mask) ^ columns;
        keys.compress(keep).store_slice(&mut self.keys[self.len..][..lanes]);
        differences.compress(keep).store_slice(&mut self.weights[self.len..][..lanes]);
        self.len += keep.to_bitmask().count_ones() as usize;
    }

    /// Writes the largest to `picks`, and returns how many there were to write.
    #[inline(always)]
    pub(super) fn take_largest<S: Simd>(&mut self, simd: S, picks: &mut [Pick]) -> usize {
        if self.len > picks.len() + SURPLUS {
            self.drop_surplus(simd, picks.len());
        }
        if self.len <= COUNT_UP_TO {
            self.order_by_counting(simd);
        } else {
            self.order_by_sorting();
        }
        let count = picks.len().min(self.len);
        if count < self.len && self.coarse(self.order[count - 1]) == self.coarse(self.order[count])
        {
            self.order_exactly_around(count);
        }
        for (pick, &index) in picks.iter_mut().zip(&self.order[..count]) {
            *pick = Pick {
                column: !self.keys[index as usize] & self.column_mask,
                weight: self.weights[index as usize],
            };
        }
        count
    }

    /// Keeps at least the `count` largest, and few more, by bisecting for a cutoff.
    #[inline(always)]
    fn drop_surplus<S: Simd>(&mut self, simd: S, count: usize) {
        let (lanes, keys) = (S::i32s::LEN, bytemuck::cast_slice::<_, i32>(&self.keys[..self.len]));
        let (mut low, mut high, mask) = (i32::MAX, 0, self.column_mask as i32);
        for &key in keys {
            (low, high) = (low.min(key), high.max(key));
        }
        // At least `count` keys are over `low`, and fewer over `high`. Like magnitudes stay together.
        let mut kept = self.len;
        low = (low & !mask) - 1;
        while kept > count + SURPLUS / 3
            && (low.midpoint(high) | mask) < high
            && (low.midpoint(high) | mask) > low
        {
            let (middle, mut over) = (low.midpoint(high) | mask, 0i32);
            for &key in keys {
                over += i32::from(key > middle);
            }
            if over as usize >= count {
                (low, kept) = (middle, over as usize)
            } else {
                high = middle
            }
        }
        // What lies past the end comes last, and so is cut off.

        let mut len = 0;
        for start in (0..self.len).step_by(lanes) {
            let keys = S::u32s::from_slice(simd, &self.keys[start..][..lanes]);
            let weights = S::f32s::from_slice(simd, &self.weights[start..][..lanes]);
            let keep = keys.bitcast::<S::i32s>().simd_gt(low);
            keys.compress(keep).store_slice(&mut self.keys[len..][..lanes]);
            weights.compress(keep).store_slice(&mut self.weights[len..][..lanes]);
            len += keep.to_bitmask().count_ones() as usize;
        }

        self.len = kept;
    }

    #[inline(always)]
    fn order_by_counting<S: Simd>(&mut self, simd: S) {
        const VECTORS: usize = 3;
        let (lanes, keys) = (S::i32s::LEN, bytemuck::cast_slice::<_, i32>(&self.keys));
        for start in (0..self.len).step_by(VECTORS * lanes) {
            let (mut ours, mut ranks) =
                ([S::i32s::splat(simd, 0); VECTORS], [S::i32s::splat(simd, 0); VECTORS]);
            for (ours, keys) in
                ours.iter_mut().zip(keys[start..][..VECTORS * lanes].chunks_exact(lanes))
            {
                *ours = S::i32s::from_slice(simd, keys);
            }
            for &other in &keys[..self.len] {
                let other = S::i32s::splat(simd, other);
                for (rank, &ours) in ranks.iter_mut().zip(&ours) {
                    *rank -= other.simd_gt(ours).to_vector().bitcast::<S::i32s>();
                }
            }
            for (rank, out) in
                ranks.iter().zip(self.ranks[start..][..VECTORS * lanes].chunks_exact_mut(lanes))
            {
                rank.store_slice(out);
            }
        }
        for (index, &rank) in (0..).zip(&self.ranks[..self.len]) {
            self.order[rank as usize] = index;
        }
    }

    fn order_by_sorting(&mut self) {
        let order = &mut self.order[..self.len];
        order.iter_mut().zip(0..).for_each(|(slot, index)| *slot = index);
        order.sort_unstable_by_key(|&index| Reverse(self.keys[index as usize]));
    }

    /// Sorts by whole magnitudes the run of like keys that `boundary` cuts.
    #[cold]
    fn order_exactly_around(&mut self, boundary: usize) {
        let (order, shared) = (&self.order[..self.len], self.coarse(self.order[boundary]));
        let start = order.partition_point(|&index| self.coarse(index) > shared);
        let end = order.partition_point(|&index| self.coarse(index) >= shared);
        let exact = |&index: &u32| {
            Reverse((self.weights[index as usize].abs().to_bits(), self.keys[index as usize]))
        };
        self.order[start..end].sort_unstable_by_key(exact);
    }

    #[inline(always)]
    fn coarse(&self, index: u32) -> u32 {
        self.keys[index as usize] | self.column_mask
    }
}
