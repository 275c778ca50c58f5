//! The largest differences between two sparse rows.
//!
//! Between values of one sign, a difference is no larger than the larger value. So given a cutoff
//! that at least k differences reach, only columns with a value that large are candidates: about a
//! sixth of them. The cutoff is guessed from earlier rows, and lowered if too few differences reach
//! it. The guess affects the time alone, never the picks or their order.

use fearless_simd::prelude::*;
use prefetch_index::prefetch_index;

use super::Pick;
use super::lane::Lane;
use super::rank::Ranker;
use crate::Shape;

/// The most lanes in a vector, and so the room that a list needs past its end.
pub(super) const SLACK: usize = 32;
/// The guess, as a share of the recent rows' k-th difference.
const MARGIN: f32 = 0.8;

#[derive(Clone, Copy)]
pub(super) struct Row<'a, L> {
    pub(super) values: &'a [L],
    pub(super) columns: &'a [L],
}

/// An entry that is not valid.
pub(super) struct Fault {
    pub(super) side: usize,
    pub(super) entry: usize,
    pub(super) in_column: bool,
}

pub(super) struct Selector<L> {
    genes: usize,
    /// One row's values by column. Only candidates' columns are cleared; the rest are never read.
    /// Its items are 32 bits for f16 too, as narrower scattered stores take twice as long.
    dense: Vec<u32>,
    candidates: Vec<L>,
    source_values: Vec<u32>,
    ranker: Ranker,
    recent_kth: f32,
}

/// What a pass over both rows found.
struct Scan {
    candidates: usize,
    has_zero: bool,
    has_negative: bool,
}

impl<L: Lane> Selector<L> {
    pub(super) fn new(shape: Shape) -> Self {
        let room = 2 * shape.stored + 4 * SLACK;
        Self {
            genes: shape.genes,
            dense: vec![0; L::span(shape.genes)],
            candidates: vec![L::ZERO; room],
            source_values: vec![0; room],
            ranker: Ranker::new(shape.genes, room),
            recent_kth: 0.0,
        }
    }

    /// Fills `picks` with the largest of target minus source, and returns how many are not zero.
    /// `upcoming` are prefetched meanwhile.
    #[inline(always)]
    pub(super) fn select<S: Simd>(
        &mut self,
        simd: S,
        rows: [Row<'_, L>; 2],
        upcoming: [Row<'_, L>; 2],
        picks: &mut [Pick],
    ) -> Result<usize, Fault> {
        let (mut cutoff, mut reach) = (self.recent_kth * MARGIN, 1.0);
        let mut is_retry = false;
        loop {
            cutoff = self.ranker.round_cutoff(cutoff);
            let Some(scan) = self.scan(simd, rows, L::threshold(cutoff * reach)) else {
                return Err(self.find_fault(rows));
            };
            if scan.has_negative && reach == 1.0 {
                // Opposite signs add up: each value need only be half the cutoff.
                reach = 0.5;
                continue;
            }
            if scan.candidates == 0 && scan.has_zero && cutoff == 0.0 {
                return Ok(0);
            }
            if scan.candidates >= picks.len() || cutoff == 0.0 {
                self.offer_candidates(simd, rows, upcoming, &scan, cutoff);
                if self.ranker.len() >= picks.len() || cutoff == 0.0 {
                    break;
                }
            }
            cutoff = if is_retry { 0.0 } else { cutoff * 0.6 };
            is_retry = true;
        }

        let count = self.ranker.take_largest(simd, picks);
        if count == picks.len() {
            let kth = picks[count - 1].weight.abs().min(f32::MAX);
            self.recent_kth =
                if is_retry || cutoff == 0.0 { kth } else { 0.5 * self.recent_kth + 0.5 * kth };
        }
        Ok(count)
    }

    /// Lists the columns of values that reach `threshold`, some twice. `None` if an entry is invalid.
    #[inline(always)]
    fn scan<S: Simd>(&mut self, simd: S, rows: [Row<'_, L>; 2], threshold: L) -> Option<Scan> {
        let lanes = L::Vector::<S>::LEN;
        let splat = |lane| L::Vector::<S>::splat(simd, lane);
        let (sign, threshold) = (splat(L::SIGN), splat(threshold));
        let (mut largest, mut last_column, mut all_bits) =
            (splat(L::ZERO), splat(L::ZERO), splat(L::ZERO));
        let (mut smallest, mut listed) = (sign, 0);
        for Row { mut values, mut columns } in rows {
            let mut padded = [[L::ZERO; SLACK]; 2];
            if values.len() < lanes {
                padded[0][..values.len()].copy_from_slice(values);
                padded[1][..columns.len()].copy_from_slice(columns);
                (values, columns) = (&padded[0][..lanes], &padded[1][..lanes]);
            }
            let last_start = values.len() - lanes;
            for vector in 0..values.len().div_ceil(lanes) {
                // The last vector overlaps the one before it.
                let start = (vector * lanes).min(last_start);
                let bits = L::Vector::<S>::from_slice(simd, &values[start..][..lanes]);
                let at = L::Vector::<S>::from_slice(simd, &columns[start..][..lanes]);
                let magnitudes = bits & !sign;
                (largest, smallest) = (largest.max(magnitudes), smallest.min(magnitudes));
                // Under a zero, any column is padding.
                let is_padding = magnitudes.simd_eq(splat(L::ZERO));
                last_column = last_column.max(is_padding.select(splat(L::ZERO), at));
                all_bits |= bits;
                let is_candidate = magnitudes.simd_ge(threshold);
                // Predictable either way: a sorted row ends without candidates, any other has them all over.
                if is_candidate.any_true() {
                    at.compress(is_candidate).store_slice(&mut self.candidates[listed..][..lanes]);
                    listed += is_candidate.to_bitmask().count_ones() as usize;
                }
            }
        }
        let is_invalid = largest.simd_ge(splat(L::INFINITY))
            | last_column.simd_gt(splat(L::saturating(self.genes - 1)));
        is_invalid.all_false().then_some(Scan {
            candidates: listed,
            has_zero: smallest.simd_eq(splat(L::ZERO)).any_true(),
            has_negative: all_bits.simd_ge(sign).any_true(),
        })
    }

    /// Gives the ranker the difference at each candidate's column. A column's repeats get zero.
    #[inline(always)]
    fn offer_candidates<S: Simd>(
        &mut self,
        simd: S,
        rows: [Row<'_, L>; 2],
        upcoming: [Row<'_, L>; 2],
        scan: &Scan,
        cutoff: f32,
    ) {
        let (dense, lanes) = (&mut self.dense[..L::span(self.genes)], S::u32s::LEN);
        // Any column may be a candidate, so column 0 can fill the last vector.
        self.candidates[scan.candidates..][..lanes].fill(L::ZERO);
        let candidates = &self.candidates[..scan.candidates.next_multiple_of(lanes)];
        for column in candidates {
            dense[column.index()] = 0;
        }
        scatter(dense, rows[0], upcoming[0], scan.has_zero);
        for (columns, sources) in
            candidates.chunks_exact(lanes).zip(self.source_values.chunks_exact_mut(lanes))
        {
            take(simd, dense, columns).store_slice(sources);
        }
        scatter(dense, rows[1], upcoming[1], scan.has_zero);
        self.ranker.clear();
        for (columns, sources) in
            candidates.chunks_exact(lanes).zip(self.source_values.chunks_exact(lanes))
        {
            let target = L::to_f32(simd, take(simd, dense, columns));
            let source = L::to_f32(simd, S::u32s::from_slice(simd, sources));
            let columns = S::u32s::from_fn(
                simd,
                #[inline(always)]
                |lane| columns[lane].into(),
            );
            self.ranker.offer::<S>(target - source, columns, cutoff);
        }
    }

    #[cold]
    fn find_fault(&self, rows: [Row<'_, L>; 2]) -> Fault {
        let fault_in = |side: usize| {
            let mut entries = rows[side].values.iter().zip(rows[side].columns);
            let bad_column = entries.position(|(value, column)| {
                value.magnitude() != L::ZERO && column.index() >= self.genes
            });
            let bad_value =
                rows[side].values.iter().position(|value| value.magnitude() >= L::INFINITY);
            bad_column.or(bad_value).map(|entry| Fault {
                side,
                entry,
                in_column: bad_column.is_some(),
            })
        };
        // Neither, if a mapped file was rewritten meanwhile; the batch then reports that instead.
        fault_in(0).or(fault_in(1)).unwrap_or(Fault { side: 0, entry: 0, in_column: false })
    }
}

/// Writes a row's values to their columns in order, so that the last of a repeated column wins.
#[inline(always)]
fn scatter<L: Lane>(dense: &mut [u32], row: Row<'_, L>, upcoming: Row<'_, L>, has_zero: bool) {
    const STEP: usize = 16;
    let (values, columns) = (row.values.as_chunks::<STEP>(), row.columns.as_chunks::<STEP>());
    let write = |dense: &mut [u32], values: &[L], columns: &[L]| {
        for (&value, column) in values.iter().zip(columns) {
            // The scan checked the column, but a mapped file may have been rewritten since.
            if (!has_zero || value.magnitude() != L::ZERO)
                && let Some(slot) = dense.get_mut(column.index())
            {
                *slot = value.into();
            }
        }
    };
    let prefetch = |entry| {
        prefetch_index(upcoming.values, entry);
        prefetch_index(upcoming.columns, entry);
    };
    for (step, (values, columns)) in values.0.iter().zip(columns.0).enumerate() {
        prefetch(step * STEP);
        if size_of::<L>() == 2 && cfg!(target_endian = "little") && !has_zero {
            // Four entries to a load. Reading a value ignores the neighbour in its upper half.
            for (values, columns) in values.chunks_exact(4).zip(columns.chunks_exact(4)) {
                let [values, columns] = [values, columns]
                    .map(|four| bytemuck::pod_read_unaligned::<u64>(bytemuck::cast_slice(four)));
                for shift in [0, 16, 32, 48] {
                    dense[usize::from((columns >> shift) as u16)] = (values >> shift) as u32;
                }
            }
        } else {
            write(dense, values, columns);
        }
    }
    prefetch(row.values.len() - 1);
    write(dense, values.1, columns.1);
}

/// Reads and clears a vector's worth of columns.
#[inline(always)]
fn take<S: Simd, L: Lane>(simd: S, dense: &mut [u32], columns: &[L]) -> S::u32s {
    S::u32s::from_fn(
        simd,
        #[inline(always)]
        |lane| std::mem::take(&mut dense[columns[lane].index()]),
    )
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand_mt::Mt;

    use super::*;

    /// The tests of the public API see only this processor's best level.
    #[test]
    fn the_narrowest_vectors_pick_what_the_widest_do() {
        let mut random = Mt::new(0);
        for stored in 1..80 {
            let mut draw = |below: u32| {
                (0..stored).map(|_| (random.next_u32() % below) as u16).collect::<Vec<_>>()
            };
            let (values, columns) = ([draw(0x3c00), draw(0x3c00)], [draw(90), draw(90)]);
            let rows = [0, 1].map(|side| Row { values: &values[side], columns: &columns[side] });
            let picks_at = |level: Level| {
                let mut selector = Selector::new(Shape { cells: 2, genes: 90, stored });
                let mut picks = [Pick::default(); 5];
                // The second time, there is a guess.
                for _ in 0..2 {
                    assert!(
                        dispatch!(level, simd => selector.select(simd, rows, rows, &mut picks))
                            .is_ok()
                    );
                }
                picks
            };
            assert_eq!(picks_at(Level::baseline()), picks_at(Level::new()));
        }
    }
}
