//! Ages, in requests, in buckets that widen with them.

use std::ops::Range;

const PER_OCTAVE: usize = 4;
pub(super) const BUCKETS: usize = 24 * PER_OCTAVE;

pub(super) type ByAge<T> = [T; BUCKETS];

pub(super) fn bucket(age: u64) -> usize {
    let shifted = age + PER_OCTAVE as u64;
    let octave = shifted.ilog2() - PER_OCTAVE.ilog2();
    (octave as usize * PER_OCTAVE + (shifted >> octave) as usize - PER_OCTAVE).min(BUCKETS - 1)
}

pub(super) fn width(bucket: usize) -> u64 {
    1 << (bucket / PER_OCTAVE)
}

pub(super) fn ages(bucket: usize) -> Range<u64> {
    let start = (PER_OCTAVE + bucket % PER_OCTAVE) as u64 * width(bucket) - PER_OCTAVE as u64;
    start..start + width(bucket)
}

/// The buckets within two octaves of one.
pub(super) fn near(bucket: usize) -> Range<usize> {
    bucket.saturating_sub(2 * PER_OCTAVE)..BUCKETS.min(bucket + 2 * PER_OCTAVE + 1)
}

#[test]
fn buckets_tile_the_ages() {
    for index in 0..BUCKETS - 1 {
        let Range { start, end } = ages(index);
        assert_eq!([bucket(start), bucket(end - 1), bucket(end)], [index, index, index + 1]);
    }
}
