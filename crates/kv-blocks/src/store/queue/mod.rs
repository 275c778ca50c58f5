//! The blocks that wait to be written to one tier, and what became of them. The disk has one such
//! queue and the shared tier another, each emptied by a thread of its own.

mod failures;
mod retry;
mod serve;
mod state;

use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use cache_stats::SsdStats;

pub(super) use self::failures::Failure;
use self::state::State;
use super::StoreStats;
use super::job::Job;
use super::payload::Payload;
use crate::key::Key;
use crate::lock;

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

pub(super) fn is_out_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// What becomes of a block that the queue's budget has no room for.
#[derive(Clone, Copy)]
pub(super) enum WhenFull {
    Wait,
    /// It counts as failed, and is tried again as soon as the queue is empty.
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
        lock(&self.state).is_waiting(key)
    }

    /// Whether a block's last write failed, be it discarded since or not.
    pub(super) fn has_failed(&self, key: &Key) -> bool {
        lock(&self.state).failures.has_heard_of(key)
    }

    /// Queues a block, unless it is queued.
    pub(super) fn push(&self, job: Job, when_full: WhenFull) {
        let key = job.place.link.key;
        // An empty queue has room for anything, or a block larger than the budget would never fit.
        let lacks_room = |state: &mut State| {
            !state.waiting.is_empty()
                && !state.is_waiting(&key)
                && state.bytes + job.payload.bytes() > self.budget
        };
        let mut state = lock(&self.state);
        if lacks_room(&mut state) {
            match when_full {
                WhenFull::Wait => {
                    self.stats().ssd_inline_write_fallbacks().add(1);
                    state = self.wait_while(state, lacks_room);
                }
                WhenFull::Defer => {
                    self.stats().ssd_write_drops().add(1);
                    state.failures.add(&job, Arc::new(io::Error::other(Declined::QueueFull)));
                    state.has_deferred = true;
                    return;
                }
            }
        }
        state.unreported.remove(&key);
        if !state.is_waiting(&key) {
            self.stats().record_save();
            state.add(job, false);
            self.has_work.notify_one();
        }
    }

    /// Queues one prefix's blocks that another tier has, unless the queue is past its budget already.
    pub(super) fn push_copies(&self, jobs: impl ExactSizeIterator<Item = Job>) {
        let mut state = lock(&self.state);
        if state.bytes > self.budget {
            self.stats().ssd_write_drops().add(jobs.len() as u64);
            return;
        }
        for job in jobs {
            if !state.is_waiting(&job.place.link.key) {
                self.stats().record_save();
                state.unreported.insert(job.place.link.key);
                state.add(job, false);
            }
        }
        self.has_work.notify_one();
    }

    /// Notes that the tier has a block, whoever wrote it.
    pub(super) fn note_stored(&self, key: &Key) {
        lock(&self.state).failures.remove(key);
    }

    /// Forgets the blocks that have failed, and says how many they were.
    pub(super) fn discard_failures(&self) -> usize {
        let state = &mut *lock(&self.state);
        let retries = state.waiting.iter().filter(|waiting| waiting.is_retry);
        state.unreported.extend(retries.map(|waiting| waiting.job.place.link.key));
        state.failures.discard()
    }

    /// Has [`Self::serve`] return once nothing waits.
    pub(super) fn close(&self) {
        lock(&self.state).closed_at = Some(Instant::now());
        self.has_work.notify_one();
    }

    /// Waits until the jobs that wait now are finished.
    fn wait_for_all(&self) -> MutexGuard<'_, State> {
        let state = lock(&self.state);
        let accepted = state.finished + state.waiting.len() as u64;
        self.wait_while(state, |state| state.finished < accepted)
    }

    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        condition: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'a, State> {
        self.has_progress.wait_while(state, condition).unwrap_or_else(PoisonError::into_inner)
    }

    fn stats(&self) -> &SsdStats {
        (self.own_stats)(&self.all_stats)
    }
}
