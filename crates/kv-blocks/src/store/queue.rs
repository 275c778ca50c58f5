//! The blocks that wait to be written to one tier, and what became of them. The disk has one such
//! queue and the shared tier another, each emptied by a thread of its own.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cache_stats::SsdStats;
use foldhash::HashMap;

use super::StoreStats;
use super::failures::{Failures, Unstored};
use super::job::Job;
use super::payload::Payload;
use crate::key::Key;
use crate::lock;

/// The longest that the queue's thread sleeps.
const TICK: Duration = Duration::from_secs(10);

/// Why a write was not even tried.
#[derive(Debug, thiserror::Error)]
pub(super) enum Declined {
    #[error("the disk budget has no room for it beside the blocks before it and those in use")]
    OverBudget,
    #[error("the file system has no room for it beside the blocks before it and those in use")]
    FileSystemFull,
    #[error("the block before it failed, or was evicted")]
    NoParent,
    #[error("the queue's budget was full")]
    QueueFull,
}

impl Declined {
    fn of(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

/// What becomes of a block that the queue's budget has no room for.
#[derive(Clone, Copy)]
pub(super) enum WhenFull {
    Wait,
    /// It counts as failed, and is queued once the queue is empty if it is then still in memory.
    Defer,
}

pub(super) struct WriteQueue {
    budget: u64,
    all_stats: Arc<StoreStats>,
    own_stats: fn(&StoreStats) -> &SsdStats,
    state: Mutex<State>,
    /// Signalled when a job is added, and when the queue closes.
    has_work: Condvar,
    /// Signalled when a job is finished.
    has_progress: Condvar,
}

struct Waiting {
    job: Job,
    /// Whether it failed or was deferred before, which has been counted already.
    is_retry: bool,
}

#[derive(Default)]
struct State {
    /// Oldest first. A job stays until it is finished, so that its block stays readable.
    waiting: VecDeque<Waiting>,
    payloads: HashMap<Key, Arc<Payload>>,
    bytes: u64,
    finished: u64,
    failures: Failures,
    has_deferred: bool,
    last_time_out: Option<Instant>,
    closed_at: Option<Instant>,
}

impl State {
    fn is_waiting(&self, job: &Job) -> bool {
        self.payloads.contains_key(&job.place.link.key)
    }

    fn add(&mut self, job: Job, is_retry: bool) {
        self.bytes += job.payload.bytes();
        self.payloads.insert(job.place.link.key, Arc::clone(&job.payload));
        self.waiting.push_back(Waiting { job, is_retry });
    }

    /// Queues deferred blocks until they take `budget`.
    fn add_deferred(&mut self, budget: u64) {
        let was_deferred =
            |cause: &io::Error| matches!(Declined::of(cause), Some(Declined::QueueFull));
        let mut deferred = self.failures.jobs(was_deferred).into_iter();
        for job in deferred.by_ref() {
            self.add(job, true);
            if self.bytes >= budget {
                break;
            }
        }
        self.has_deferred = deferred.len() > 0;
    }

    fn take_oldest(&mut self) -> Option<Waiting> {
        let oldest = self.waiting.pop_front()?;
        self.payloads.remove(&oldest.job.place.link.key);
        self.bytes -= oldest.job.payload.bytes();
        self.finished += 1;
        Some(oldest)
    }
}

/// For the threads that give blocks and ask about them.
impl WriteQueue {
    /// `own_stats` picks the tier's counters.
    pub(super) fn new(
        budget: u64,
        all_stats: &Arc<StoreStats>,
        own_stats: fn(&StoreStats) -> &SsdStats,
    ) -> Self {
        Self {
            budget,
            all_stats: Arc::clone(all_stats),
            own_stats,
            state: Mutex::default(),
            has_work: Condvar::new(),
            has_progress: Condvar::new(),
        }
    }

    /// A block that waits to be written.
    pub(super) fn payload(&self, key: &Key) -> Option<Arc<Payload>> {
        lock(&self.state).payloads.get(key).cloned()
    }

    pub(super) fn is_waiting(&self, key: &Key) -> bool {
        lock(&self.state).payloads.contains_key(key)
    }

    pub(super) fn has_failed(&self, key: &Key) -> bool {
        lock(&self.state).failures.contains(key)
    }

    /// Queues a block, unless it is queued.
    pub(super) fn push(&self, job: Job, when_full: WhenFull) {
        // An empty queue has room for anything, or a block larger than the budget would never fit.
        let lacks_room = |state: &mut State| {
            !state.waiting.is_empty()
                && !state.is_waiting(&job)
                && state.bytes + job.payload.bytes() > self.budget
        };
        let mut state = lock(&self.state);
        if lacks_room(&mut state) {
            match when_full {
                WhenFull::Wait => {
                    self.stats().ssd_inline_write_fallbacks().add(1);
                    state = wait_while(&self.has_progress, state, lacks_room);
                }
                WhenFull::Defer => {
                    self.stats().ssd_write_drops().add(1);
                    state.failures.add(&job, Arc::new(io::Error::other(Declined::QueueFull)));
                    state.has_deferred = true;
                    return;
                }
            }
        }
        if !state.is_waiting(&job) {
            self.stats().record_save();
            state.add(job, false);
            self.has_work.notify_one();
        }
    }

    /// Notes that the tier has a block, whoever wrote it.
    pub(super) fn note_stored(&self, key: &Key) {
        lock(&self.state).failures.remove(key);
    }

    /// Waits for all that was given so far, and tries once more what has failed.
    pub(super) fn flush(&self) -> Result<(), Unstored> {
        let start = Instant::now();
        let mut state = self.wait_for_all(lock(&self.state));
        // One time-out is enough for one flush.
        if state.last_time_out.is_none_or(|time_out| time_out < start) {
            // These are in memory anyway, so the budget does not hold them back.
            for job in state.failures.jobs(|_| true) {
                if !state.is_waiting(&job) {
                    state.add(job, true);
                }
            }
            if state.failures.count() > 0 {
                self.has_work.notify_one();
                state = self.wait_for_all(state);
            }
        }
        state.failures.report()
    }

    /// Forgets the blocks that have failed, and says how many they were.
    pub(super) fn discard_failures(&self) -> usize {
        std::mem::take(&mut lock(&self.state).failures).count()
    }

    /// Has [`Self::serve`] return once nothing waits.
    pub(super) fn close(&self) {
        lock(&self.state).closed_at = Some(Instant::now());
        self.has_work.notify_one();
    }

    fn wait_for_all<'a>(&self, state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let accepted = state.finished + state.waiting.len() as u64;
        wait_while(&self.has_progress, state, |state| state.finished < accepted)
    }

    fn stats(&self) -> &SsdStats {
        (self.own_stats)(&self.all_stats)
    }
}

/// For the thread that writes.
impl WriteQueue {
    /// Calls `write_some` while jobs wait, and now and then while none does, until the queue is closed
    /// and empty. It should [finish](Self::finish_oldest) some of the [oldest](Self::oldest).
    pub(super) fn serve(&self, mut write_some: impl FnMut()) {
        loop {
            let is_idle = |state: &mut State| state.waiting.is_empty() && state.closed_at.is_none();
            let waited = self.has_work.wait_timeout_while(lock(&self.state), TICK, is_idle);
            let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if state.waiting.is_empty() && state.closed_at.is_some() {
                return;
            }
            drop(state);
            // Without this thread, a flush would wait for ever.
            if catch_unwind(AssertUnwindSafe(&mut write_some)).is_err() {
                self.finish_oldest(Err(Arc::new(io::Error::other("the writer panicked"))));
            }
        }
    }

    /// Up to `count` of the oldest jobs, and no more once they reach `bytes`.
    pub(super) fn oldest(&self, count: usize, bytes: u64) -> Vec<Job> {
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

    pub(super) fn finish_oldest(&self, outcome: Result<(), Arc<io::Error>>) {
        let mut state = lock(&self.state);
        let Some(Waiting { job, is_retry }) = state.take_oldest() else { return };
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
                state.failures.add(&job, cause);
            }
        }
        // First, so that whether a flush finds the block in memory does not depend on this thread.
        drop(job);
        if state.has_deferred && state.waiting.is_empty() {
            state.add_deferred(self.budget);
        }
        drop(state);
        self.has_progress.notify_all();
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.state).waiting.len()
    }

    pub(super) fn closed_at(&self) -> Option<Instant> {
        lock(&self.state).closed_at
    }

    fn count_failure(&self, cause: &io::Error) {
        if Declined::of(cause).is_some() {
            self.stats().ssd_write_drops().add(1);
        } else {
            self.stats().record_save_failed();
        }
    }
}

fn wait_while<'a>(
    signal: &Condvar,
    state: MutexGuard<'a, State>,
    condition: impl FnMut(&mut State) -> bool,
) -> MutexGuard<'a, State> {
    signal.wait_while(state, condition).unwrap_or_else(PoisonError::into_inner)
}
