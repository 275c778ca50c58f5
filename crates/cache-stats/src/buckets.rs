//! Buckets of integers that widen with them, so many to each doubling.

#[derive(Clone, Copy)]
pub(crate) struct LogBuckets {
    /// A power of two.
    pub(crate) per_octave: usize,
}

impl LogBuckets {
    pub(crate) const fn of(self, value: u64) -> usize {
        let octave = (value | self.per_octave as u64).ilog2() - self.per_octave.ilog2();
        octave as usize * self.per_octave + (value >> octave) as usize
    }

    pub(crate) fn width(self, bucket: usize) -> u64 {
        1 << (bucket / self.per_octave).saturating_sub(1)
    }

    pub(crate) fn largest(self, bucket: usize) -> u64 {
        let width = self.width(bucket);
        (bucket - width.ilog2() as usize * self.per_octave) as u64 * width + (width - 1)
    }
}
