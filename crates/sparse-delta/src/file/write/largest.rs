//! The largest entries of dense rows.

use std::cmp::Reverse;

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

/// With so many groups for each entry to keep, few of those entries share a group.
const GROUPS_PER_ENTRY: usize = 3;

/// For each row of `genes` numbers, the columns of the `stored` of largest magnitude, largest first
/// and the lower column first among equals. NaN is larger than any.
pub(super) fn columns_of_largest(dense: &[f32], genes: usize, stored: usize) -> Vec<u32> {
    let (mut columns, level) = (vec![0; dense.len() / genes * stored], Level::new());
    let rows = columns.par_chunks_mut(stored).zip(dense.par_chunks(genes));
    rows.for_each_init(Scratch::default, |scratch, (columns, row)| {
        dispatch!(level, _simd => scratch.select(row, columns));
    });
    columns
}

#[derive(Default)]
struct Scratch {
    maxima: Vec<u32>,
    keys: Vec<Reverse<u64>>,
}

impl Scratch {
    #[inline(always)]
    fn select(&mut self, row: &[f32], columns: &mut [u32]) {
        let (stored, magnitude) = (columns.len(), |value: &f32| value.abs().to_bits());
        // At least `stored` entries reach the `stored`-th largest of the groups' maxima.
        self.maxima.clear();
        self.maxima.resize(row.len().min(GROUPS_PER_ENTRY * stored), 0);
        for part in row.chunks(self.maxima.len()) {
            for (most, value) in self.maxima.iter_mut().zip(part) {
                *most = magnitude(value).max(*most);
            }
        }
        let place = self.maxima.len() - stored;
        let cutoff = *self.maxima.select_nth_unstable(place).1;

        self.keys.clear();
        for (first, part) in (0u32..).step_by(32).zip(row.chunks(32)) {
            let mut reach = 0u32;
            for (bit, value) in part.iter().enumerate() {
                reach |= u32::from(magnitude(value) >= cutoff) << bit;
            }
            while reach != 0 {
                let bit = reach.trailing_zeros();
                let key =
                    u64::from(magnitude(&part[bit as usize])) << 32 | u64::from(!(first + bit));
                self.keys.push(Reverse(key));
                reach &= reach - 1;
            }
        }
        self.keys.select_nth_unstable(stored - 1);
        self.keys[..stored].sort_unstable();
        columns.iter_mut().zip(&self.keys).for_each(|(column, key)| *column = !(key.0 as u32));
    }
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;

    #[test]
    fn they_are_the_first_of_a_stable_sort() {
        let mut random = Mt::new(0);
        for (genes, levels) in (1..140usize).flat_map(|genes| [(genes, 3), (genes, 1000)]) {
            let value = |_| (random.next_u32() % levels) as f32 - (levels / 2) as f32;
            let row: Vec<_> = (0..genes).map(value).collect();
            let mut sorted: Vec<_> = (0..genes as u32).collect();
            sorted.sort_by_key(|&column| Reverse(row[column as usize].abs().to_bits()));
            for stored in [1, genes.div_ceil(9), genes.div_ceil(2), genes] {
                assert_eq!(columns_of_largest(&row, genes, stored), sorted[..stored]);
            }
        }
    }
}
