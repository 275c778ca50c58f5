use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::buckets::LogBuckets;

const NANOS: LogBuckets = LogBuckets { per_octave: 8 };
const BUCKETS: usize = NANOS.of(u64::MAX) + 1;

/// How long something takes, recorded from any thread.
pub struct Histogram {
    buckets: Box<[AtomicU64; BUCKETS]>,
    total_nanos: AtomicU64,
}

impl Histogram {
    /// A histogram of nothing yet.
    pub fn new() -> Self {
        Self {
            buckets: Box::new(std::array::from_fn(|_| AtomicU64::new(0))),
            total_nanos: AtomicU64::new(0),
        }
    }

    /// Counts one duration.
    pub fn record(&self, duration: Duration) {
        let nanos = duration.as_nanos().try_into().unwrap_or(u64::MAX);
        self.buckets[NANOS.of(nanos)].fetch_add(1, Relaxed);
        self.total_nanos.fetch_add(nanos, Relaxed);
    }

    /// Runs `work`, and counts how long it took.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.record(start.elapsed());
        result
    }

    /// The durations so far.
    pub fn snapshot(&self) -> HistogramSnapshot {
        let counts = self.buckets.iter().map(|count| count.load(Relaxed)).enumerate();
        HistogramSnapshot {
            buckets: counts
                .filter(|&(_, count)| count > 0)
                .map(|(bucket, count)| (NANOS.largest(bucket), count))
                .collect(),
            total_nanos: self.total_nanos.load(Relaxed),
        }
    }

    /// Forgets them.
    pub fn reset(&self) {
        self.buckets.iter().chain([&self.total_nanos]).for_each(|count| count.store(0, Relaxed));
    }
}

impl Default for Histogram {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Histogram {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.snapshot().fmt(f)
    }
}

/// The durations of a [`Histogram`] at one time.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct HistogramSnapshot {
    /// The longest nanoseconds of each bucket that is not empty, ascending, and its count.
    pub(crate) buckets: Vec<(u64, u64)>,
    total_nanos: u64,
}

impl HistogramSnapshot {
    /// How many durations there are.
    pub fn count(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, &(_, count)| sum.saturating_add(count))
    }

    /// Their sum.
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.total_nanos)
    }

    /// The time that this share of them, from 0 to 1, did not pass; up to an eighth too high.
    /// `None` if there are none.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let mut wanted = ((share.clamp(0.0, 1.0) * self.count() as f64).ceil() as u64).max(1);
        let reached = self.buckets.iter().find(|(_, count)| {
            wanted = wanted.saturating_sub(*count);
            wanted == 0
        });
        reached.map(|&(nanos, _)| Duration::from_nanos(nanos))
    }

    /// Those recorded after `earlier`; all of them, if a count has fallen, as after a reset.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let mut buckets = self.buckets.clone();
        for &(nanos, before) in &earlier.buckets {
            match buckets.binary_search_by_key(&nanos, |&(nanos, _)| nanos) {
                Ok(index) if buckets[index].1 >= before => buckets[index].1 -= before,
                _ => return self.clone(),
            }
        }
        buckets.retain(|&(_, count)| count > 0);
        Self { buckets, total_nanos: self.total_nanos.saturating_sub(earlier.total_nanos) }
    }
}
