//! The blocks that a tier was given and does not have.

use std::io;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::key::Key;
use crate::store::job::{Job, WeakJob};

/// So many are remembered one by one. Any more are only counted, until they are discarded.
const MOST_REMEMBERED: usize = 1 << 18;
const MOST_REPORTED: usize = 1000;

#[derive(Clone)]
pub(in crate::store) struct Failure {
    pub(in crate::store) job: WeakJob,
    pub(in crate::store) cause: Arc<io::Error>,
}

impl Failure {
    pub(super) fn key(&self) -> Key {
        self.job.place.link.key
    }
}

/// What a flush could not store.
pub(in crate::store) struct Unstored {
    pub(in crate::store) count: usize,
    /// Up to [`MOST_REPORTED`] of them, heads first. It is never empty.
    pub(in crate::store) first: Vec<Failure>,
}

#[derive(Default)]
pub(super) struct Failures {
    by_key: HashMap<Key, Failure>,
    /// The latest of those that were past the limit, and how many were.
    overflow: Option<Failure>,
    overflow_count: usize,
    /// The short keys of those that were discarded, so that a growing sequence does not give them again.
    discarded: HashSet<u64>,
    recovered: u64,
}

impl Failures {
    pub(super) fn contains(&self, key: &Key) -> bool {
        self.by_key.contains_key(key)
    }

    pub(super) fn has_heard_of(&self, key: &Key) -> bool {
        self.contains(key) || self.discarded.contains(&key.short())
    }

    /// How many failed blocks have been stored after all.
    pub(super) fn recovered(&self) -> u64 {
        self.recovered
    }

    pub(super) fn add(&mut self, job: &Job, cause: Arc<io::Error>) {
        let key = job.place.link.key;
        let failure = Failure { job: job.downgrade(), cause };
        if self.by_key.len() < MOST_REMEMBERED || self.contains(&key) {
            self.by_key.insert(key, failure);
        } else {
            self.overflow = Some(failure);
            self.overflow_count += 1;
        }
    }

    pub(super) fn remove(&mut self, key: &Key) {
        self.discarded.remove(&key.short());
        if self.by_key.remove(key).is_some() {
            self.recovered += 1;
        }
    }

    /// Gives them all up, and says how many they were.
    pub(super) fn discard(&mut self) -> usize {
        let count = self.by_key.len() + self.overflow_count;
        if self.discarded.len() >= MOST_REMEMBERED {
            self.discarded.clear();
        }
        self.discarded.extend(self.by_key.drain().map(|(key, _)| key.short()));
        self.overflow = None;
        self.overflow_count = 0;
        count
    }

    pub(super) fn all(&self) -> Vec<Failure> {
        self.by_key.values().cloned().collect()
    }

    /// Those of `earlier` that still fail. Blocks that were given since are no concern of this flush.
    pub(super) fn report(&self, earlier: &[Failure]) -> Result<(), Unstored> {
        let left: Vec<_> =
            earlier.iter().filter_map(|failure| self.by_key.get(&failure.key())).collect();
        let count = left.len() + self.overflow_count;
        if count == 0 {
            return Ok(());
        }
        let first = left.into_iter().chain(&self.overflow).take(MOST_REPORTED).cloned().collect();
        Err(Unstored { count, first })
    }
}
