//! What the thread that empties a queue calls.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use super::state::{State, Waiting};
use super::{Declined, WriteQueue, is_out_of_space};
use crate::lock;
use crate::store::job::{Job, Recover};

/// The longest that the thread sleeps, and the first pause between rounds of retries.
const TICK: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);

impl WriteQueue {
    /// Calls `write_some` while jobs wait, and now and then while none does, until the queue is closed
    /// and empty. It should [finish](Self::finish_oldest) some of the [oldest](Self::oldest).
    pub(in crate::store) fn serve(&self, recover: Recover<'_>, mut write_some: impl FnMut()) {
        let mut last_round =
            Round { start: Instant::now(), recovered: 0, was_closed: false, pause: TICK };
        loop {
            let state = lock(&self.state);
            if state.waiting.is_empty() && last_round.is_another_due(&state) {
                drop(state);
                last_round = self.retry_some(&last_round, recover);
                continue;
            }
            if state.waiting.is_empty() && state.closed_at.is_some() {
                return;
            }
            let is_idle = |state: &mut State| state.waiting.is_empty() && state.closed_at.is_none();
            drop(
                self.has_work
                    .wait_timeout_while(state, TICK, is_idle)
                    .unwrap_or_else(PoisonError::into_inner),
            );
            // Without this thread, a flush would wait for ever.
            if catch_unwind(AssertUnwindSafe(&mut write_some)).is_err() {
                self.finish_oldest(Err(Arc::new(io::Error::other("the writer panicked"))));
            }
        }
    }

    /// Queues failed blocks again, up to the budget. Those that found no room are left to a flush, for
    /// they would push out newer blocks.
    fn retry_some(&self, last: &Round, recover: Recover<'_>) -> Round {
        let mut state = lock(&self.state);
        state.has_deferred = false;
        let recovered = state.failures.recovered();
        let was_closed = state.closed_at.is_some();
        drop(state);
        let failed = self.failures_heads_first();
        let is_fruitless = !failed.is_empty() && recovered == last.recovered;
        let pause = if is_fruitless { LONGEST_PAUSE.min(2 * last.pause) } else { TICK };
        let mut worth_a_try = failed.iter().filter(|failure| !is_out_of_space(&failure.cause));
        // After a panic the blocks stay failed, and this thread must go on.
        _ = catch_unwind(AssertUnwindSafe(|| self.requeue(&mut worth_a_try, recover)));
        Round { start: Instant::now(), recovered, was_closed, pause }
    }

    /// Up to `count` of the oldest jobs, and no more once they reach `bytes`.
    pub(in crate::store) fn oldest(&self, count: usize, bytes: u64) -> Vec<Job> {
        let mut jobs = Vec::new();
        let mut total = 0;
        for Waiting { job, .. } in lock(&self.state).waiting.iter().take(count) {
            jobs.push(job.clone());
            total += job.payload.bytes();
            if total >= bytes {
                break;
            }
        }
        jobs
    }

    pub(in crate::store) fn finish_oldest(&self, outcome: Result<(), Arc<io::Error>>) {
        let mut state = lock(&self.state);
        let Some(Waiting { job, is_retry }) = state.take_oldest() else { return };
        let is_unreported = state.unreported.remove(&job.place.link.key);
        match outcome {
            Ok(()) => {
                self.stats().saves().add(u64::from(is_retry));
                self.stats().record_save_persisted();
                state.failures.remove(&job.place.link.key);
            }
            Err(cause) => {
                if !is_retry {
                    self.count_failure(&cause);
                }
                if cause.kind() == io::ErrorKind::TimedOut {
                    state.last_time_out = Some(Instant::now());
                }
                if !is_unreported {
                    state.failures.add(&job, cause);
                }
            }
        }
        // First, so that whether a flush finds the block in memory does not depend on this thread.
        drop(job);
        drop(state);
        self.has_progress.notify_all();
    }

    pub(in crate::store) fn len(&self) -> usize {
        lock(&self.state).waiting.len()
    }

    pub(in crate::store) fn closed_at(&self) -> Option<Instant> {
        lock(&self.state).closed_at
    }

    fn count_failure(&self, cause: &io::Error) {
        if cause.get_ref().is_some_and(|inner| inner.is::<Declined>()) {
            self.stats().ssd_write_drops().add(1);
        } else {
            self.stats().record_save_failed();
        }
    }
}

/// A round of retries in the background.
struct Round {
    start: Instant,
    /// How many failed blocks had been stored by then.
    recovered: u64,
    was_closed: bool,
    /// How long to wait for the next. It doubles while rounds store nothing.
    pause: Duration,
}

impl Round {
    fn is_another_due(&self, state: &State) -> bool {
        let may_help = state.has_deferred || state.failures.recovered() > self.recovered;
        match state.closed_at {
            None => may_help || self.start.elapsed() >= self.pause,
            Some(_) => may_help || !self.was_closed,
        }
    }
}
