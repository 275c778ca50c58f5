//! Flushing, and trying failed blocks again.

use std::time::Instant;

use super::failures::{Failure, Unstored};
use super::{Recover, WriteQueue};
use crate::lock;

impl WriteQueue {
    /// Waits for all that was given so far, tries again what has failed, and reports what is still not stored.
    pub(in crate::store) fn flush(&self, recover: Recover<'_>) -> Result<(), Unstored> {
        let start = Instant::now();
        let failed = self.wait_for_all().failures.heads_first();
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

    /// Queues those of `failed` that can be found, and stops once they take the budget.
    pub(super) fn requeue<'a>(
        &self,
        failed: &mut impl Iterator<Item = &'a Failure>,
        recover: Recover<'_>,
    ) {
        let mut bytes = 0;
        for failure in failed {
            let key = failure.place.link.key;
            if !lock(&self.state).failures.contains(&key) {
                continue;
            }
            let Some(job) = failure.job(recover) else { continue };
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
