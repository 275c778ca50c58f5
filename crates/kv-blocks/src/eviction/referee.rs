//! Decides whether a tier evicts by what was learned, or as LRU.
//!
//! Each reuse is scored by whether either would still have had the block, as predicted before the
//! reuse. What was learned is followed only while its lead is too large to be luck.

use super::Stamp;

/// In standard deviations.
const SIGNIFICANT: f32 = 1.5;
const GREATEST_LEAD: f32 = 3.0;
/// The share of the score that stands at each request that the two would have served differently.
const KEPT: f32 = 1.0 - 1.0 / 256.0;

/// So many blocks of one stamp, and the least that they have been worth.
pub(super) struct Cohort {
    pub(super) stamp: Stamp,
    pub(super) blocks: usize,
    pub(super) least_worth: f32,
}

#[derive(Default)]
pub(super) struct Referee {
    /// LRU keeps blocks of up to this age, and the learned policy those never worth less than this.
    /// Of blocks just at either limit, it keeps a share.
    oldest_kept: (u64, f32),
    least_kept: (f32, f32),
    /// In hits.
    lead: f32,
    variance: f32,
}

impl Referee {
    pub(super) fn favours_learning(&self) -> bool {
        self.lead > SIGNIFICANT * self.variance.sqrt()
    }

    /// Scores one request's reused blocks.
    pub(super) fn score(&mut self, reused: &[Cohort], now: u64) {
        let share = |order: std::cmp::Ordering, at_limit: f32| {
            if order.is_eq() { at_limit } else { f32::from(order.is_gt()) }
        };
        let gain = |cohort: &Cohort| {
            let learned =
                share(cohort.least_worth.total_cmp(&self.least_kept.0), self.least_kept.1);
            let lru = share(self.oldest_kept.0.cmp(&(now - cohort.stamp.time)), self.oldest_kept.1);
            (learned - lru) * cohort.blocks as f32
        };
        let gain: f32 = reused.iter().map(gain).sum();
        if gain != 0.0 {
            self.variance = self.variance * KEPT * KEPT + gain * gain;
            // Bounded, so that a long spell of one workload is soon forgotten in the next.
            let bound = GREATEST_LEAD * self.variance.sqrt();
            self.lead = (self.lead * KEPT + gain).clamp(-bound, bound);
        }
    }

    /// Finds what each policy would keep in `capacity` blocks. Both lists are most valued first.
    pub(super) fn set_limits(
        &mut self,
        by_age: &[(u64, usize)],
        by_worth: &[(f32, usize)],
        capacity: usize,
    ) {
        self.oldest_kept = limit(by_age, capacity).unwrap_or((u64::MAX, 1.0));
        self.least_kept = limit(by_worth, capacity).unwrap_or((0.0, 1.0));
    }
}

/// The value at which `capacity` runs out, and the share of the blocks of that value that fit.
fn limit<T: PartialEq + Copy>(blocks: &[(T, usize)], mut capacity: usize) -> Option<(T, f32)> {
    for equal in blocks.chunk_by(|a, b| a.0 == b.0) {
        let count: usize = equal.iter().map(|(_, blocks)| blocks).sum();
        if count > capacity {
            return Some((equal[0].0, capacity as f32 / count as f32));
        }
        capacity -= count;
    }
    None
}
