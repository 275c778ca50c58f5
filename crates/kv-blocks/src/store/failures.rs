//! The blocks that a tier was given and does not have.

use std::io;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::job::{Job, Place};
use super::payload::Payload;
use crate::key::Key;

/// So many are remembered one by one. Any more are only counted, until they are discarded.
const MOST_REMEMBERED: usize = 1 << 18;
const MOST_REPORTED: usize = 1000;

#[derive(Clone)]
pub(super) struct Failure {
    pub(super) place: Place,
    pub(super) cause: Arc<io::Error>,
    /// It can be tried again while RAM or a sequence has it, and takes no memory of its own.
    payload: Weak<Payload>,
}

/// What a flush could not store.
pub(super) struct Unstored {
    pub(super) count: usize,
    /// Up to [`MOST_REPORTED`] of them, heads first. It is never empty.
    pub(super) first: Vec<Failure>,
}

#[derive(Default)]
pub(super) struct Failures {
    by_key: HashMap<Key, Failure>,
    /// The latest of those that were past the limit, and how many were.
    overflow: Option<Failure>,
    overflow_count: usize,
}

impl Failures {
    pub(super) fn contains(&self, key: &Key) -> bool {
        self.by_key.contains_key(key)
    }

    pub(super) fn count(&self) -> usize {
        self.by_key.len() + self.overflow_count
    }

    pub(super) fn add(&mut self, job: &Job, cause: Arc<io::Error>) {
        let key = job.place.link.key;
        let failure =
            Failure { place: job.place.clone(), cause, payload: Arc::downgrade(&job.payload) };
        if self.by_key.len() < MOST_REMEMBERED || self.contains(&key) {
            self.by_key.insert(key, failure);
        } else {
            self.overflow = Some(failure);
            self.overflow_count += 1;
        }
    }

    pub(super) fn remove(&mut self, key: &Key) {
        self.by_key.remove(key);
    }

    /// Those whose cause `is_wanted`, and that can be tried again, heads first.
    pub(super) fn jobs(&self, is_wanted: impl Fn(&io::Error) -> bool) -> Vec<Job> {
        let job = |failure: &Failure| {
            Some(Job { payload: failure.payload.upgrade()?, place: failure.place.clone() })
        };
        let wanted = self.by_key.values().filter(|failure| is_wanted(&failure.cause));
        let mut jobs: Vec<_> = wanted.filter_map(job).collect();
        jobs.sort_unstable_by_key(|job| job.place.depth);
        jobs
    }

    pub(super) fn report(&self) -> Result<(), Unstored> {
        if self.count() == 0 {
            return Ok(());
        }
        let mut failures: Vec<_> = self.by_key.values().chain(&self.overflow).collect();
        failures.sort_unstable_by_key(|failure| (failure.place.depth, failure.place.link.key));
        let first = failures.into_iter().take(MOST_REPORTED).cloned().collect();
        Err(Unstored { count: self.count(), first })
    }
}
