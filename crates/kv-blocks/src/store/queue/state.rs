use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::failures::Failures;
use crate::key::Key;
use crate::store::job::Job;
use crate::store::payload::Payload;

pub(super) struct Waiting {
    pub(super) job: Job,
    /// Whether it failed or was deferred before, which has been counted already.
    pub(super) is_retry: bool,
}

#[derive(Default)]
pub(super) struct State {
    /// Oldest first. A job stays until it is finished, so that its block stays readable.
    pub(super) waiting: VecDeque<Waiting>,
    pub(super) payloads: HashMap<Key, Arc<Payload>>,
    pub(super) bytes: u64,
    /// Those that wait, but whose failure no flush should report: copies of another tier's blocks, and
    /// retries of blocks that were discarded meanwhile.
    pub(super) unreported: HashSet<Key>,
    pub(super) finished: u64,
    pub(super) failures: Failures,
    /// Whether a block was deferred since the last round of retries.
    pub(super) has_deferred: bool,
    pub(super) last_time_out: Option<Instant>,
    pub(super) closed_at: Option<Instant>,
}

impl State {
    pub(super) fn is_waiting(&self, key: &Key) -> bool {
        self.payloads.contains_key(key)
    }

    pub(super) fn has_timed_out_since(&self, start: Instant) -> bool {
        self.last_time_out.is_some_and(|time_out| time_out >= start)
    }

    pub(super) fn add(&mut self, job: Job, is_retry: bool) {
        self.bytes += job.payload.bytes();
        self.payloads.insert(job.place.link.key, Arc::clone(&job.payload));
        self.waiting.push_back(Waiting { job, is_retry });
    }

    pub(super) fn take_oldest(&mut self) -> Option<Waiting> {
        let oldest = self.waiting.pop_front()?;
        self.payloads.remove(&oldest.job.place.link.key);
        self.bytes -= oldest.job.payload.bytes();
        self.finished += 1;
        Some(oldest)
    }
}
