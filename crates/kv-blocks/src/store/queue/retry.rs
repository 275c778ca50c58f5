//! Flushing, and trying failed blocks again.

use std::time::Instant;

use super::WriteQueue;
use super::failures::{Failure, Unstored};
use crate::lock;
use crate::store::job::Recover;

impl WriteQueue {
    /// Waits for all that was given so far, tries again what has failed, and reports what is still not stored.
    /// `start` is when the store's flush began.
    pub(in crate::store) fn flush(
        &self,
        start: Instant,
        recover: Recover<'_>,
    ) -> Result<(), Unstored> {
        drop(self.wait_for_all());
        let failed = self.failures_heads_first();
        let mut untried = failed.iter();
        // One time-out is enough for one flush.
        while untried.len() > 0 && !lock(&self.state).has_timed_out_since(start) {
            let before = lock(&self.state).failures.recovered();
            self.requeue(&mut untried, recover);
            // If none of those got through, the rest are not worth reading.
            if self.wait_for_all().failures.recovered() == before {
                break;
            }
        }
        lock(&self.state).failures.report(&failed)
    }

    pub(super) fn failures_heads_first(&self) -> Vec<Failure> {
        let mut failures = lock(&self.state).failures.all();
        failures.sort_unstable_by_key(|failure| (failure.job.place.depth, failure.key()));
        failures
    }

    /// Queues those of `failed` that can be found, and stops once they take the budget.
    pub(super) fn requeue<'a>(
        &self,
        failed: &mut impl Iterator<Item = &'a Failure>,
        recover: Recover<'_>,
    ) {
        let mut bytes = 0;
        for failure in failed {
            let key = failure.key();
            if !lock(&self.state).failures.contains(&key) {
                continue;
            }
            let Some(job) = failure.job.upgrade(recover) else { continue };
            bytes += job.payload.bytes();
            let mut state = lock(&self.state);
            if !state.is_waiting(&key) && state.failures.contains(&key) {
                state.add(job, true);
                self.has_work.notify_one();
            }
            if bytes >= self.budget {
                return;
            }
        }
    }
}
