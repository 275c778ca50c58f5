//! The hit rate that an LRU cache would have at any capacity, from a sample of the keys.
//!
//! A key is sampled if its hash is under a threshold, so that all its uses are seen. A use's depth
//! among the sampled keys, over the share that are sampled, is the capacity that it needed. When the
//! sample is full the threshold falls. The method is known as SHARDS.

use std::sync::Mutex;

use crate::buckets::LogBuckets;
use crate::lock;
use crate::stack::Stack;

const MAX_SAMPLED: usize = 1 << 15;
const DEPTHS: LogBuckets = LogBuckets { per_octave: 64 };

/// Estimates, as a cache runs, the hit rate that LRU would have with room for more or fewer entries.
///
/// It is exact, within a 64th of the capacity, up to 32,768 distinct keys. Past that it samples, and
/// takes no more than 3 MiB.
#[derive(Default)]
pub struct HitRateCurve(Mutex<Sample>);

struct Sample {
    threshold: u64,
    stack: Stack,
    /// Estimated uses by the bucket of their depth, and first uses.
    reuses: Vec<f64>,
    first_uses: f64,
    /// All uses, sampled or not.
    uses: u64,
}

impl Default for Sample {
    fn default() -> Self {
        Self {
            threshold: u64::MAX,
            stack: Stack::default(),
            reuses: Vec::new(),
            first_uses: 0.0,
            uses: 0,
        }
    }
}

impl HitRateCurve {
    /// A curve of no uses yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Notes a query for one entry, hit or miss. `key` is its id, or any hash of its key.
    pub fn record(&self, key: u64) {
        self.record_prefix([key]);
    }

    /// Notes a request for a prompt's blocks, first to last, to a cache that evicts them last first.
    pub fn record_prefix(&self, keys: impl IntoIterator<Item = u64>) {
        let sample = &mut *lock(&self.0);
        let hashes = keys.into_iter().inspect(|_| sample.uses += 1).map(scramble);
        let sampled: Vec<_> = hashes.filter(|&hash| hash <= sample.threshold).collect();
        let weight = u64::MAX as f64 / sample.threshold as f64;
        for &hash in &sampled {
            let Some(depth) = sample.stack.depth(hash) else {
                sample.first_uses += weight;
                continue;
            };
            let bucket = DEPTHS.of((depth as f64 * weight) as u64);
            sample.reuses.resize(sample.reuses.len().max(bucket + 1), 0.0);
            sample.reuses[bucket] += weight;
        }
        for hash in sampled.into_iter().rev() {
            if hash <= sample.threshold {
                sample.stack.push(hash);
            }
            while sample.stack.len() > MAX_SAMPLED {
                sample.threshold -= sample.threshold / 8;
                sample.stack.retain(|hash| hash <= sample.threshold);
            }
        }
    }

    /// The share of all queries so far that an LRU cache of `capacity` entries would have hit.
    pub fn hit_rate_at(&self, capacity: u64) -> f64 {
        let sample = lock(&self.0);
        if capacity == 0 || sample.uses == 0 {
            return 0.0;
        }
        let last = DEPTHS.of(capacity);
        let width = DEPTHS.width(last);
        let share_missed = |bucket| {
            if bucket == last { 1.0 - (capacity % width) as f64 / width as f64 } else { 1.0 }
        };
        let too_deep: f64 = sample
            .reuses
            .iter()
            .enumerate()
            .skip(last)
            .map(|(bucket, uses)| uses * share_missed(bucket))
            .sum();
        // Misses are counted, not hits: whether a very popular key is sampled then changes nothing.
        (1.0 - (sample.first_uses + too_deep) / sample.uses as f64).clamp(0.0, 1.0)
    }

    /// Forgets the queries so far, but not which entries they would have left in a cache.
    pub fn reset(&self) {
        let mut sample = lock(&self.0);
        (sample.reuses, sample.first_uses, sample.uses) = (Vec::new(), 0.0, 0);
    }
}

impl std::fmt::Debug for HitRateCurve {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("HitRateCurve").field("uses", &lock(&self.0).uses).finish_non_exhaustive()
    }
}

/// SplitMix64's mixer, as ids may be consecutive.
fn scramble(key: u64) -> u64 {
    let mut bits = key.wrapping_add(0x9E37_79B9_7F4A_7C15);
    for (shift, multiplier) in [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB)] {
        bits = (bits ^ bits >> shift).wrapping_mul(multiplier);
    }
    bits ^ bits >> 31
}
