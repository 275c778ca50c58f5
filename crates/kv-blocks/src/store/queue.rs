//! Blocks that wait to be written, and what became of them.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::layout;
use super::payload::Payload;
use crate::key::{Key, Link};
use crate::{Error, eng};

/// The latest failures are kept in full; earlier ones are counted.
const MAX_LISTED_FAILURES: usize = 1000;

/// A block that did not reach the disk.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailedWrite {
    /// The file that it would have been.
    pub path: PathBuf,
    /// Its place in its prompt, in blocks from 0.
    pub block: usize,
    /// Why.
    pub cause: Arc<io::Error>,
}

#[derive(Clone)]
pub(super) struct Job {
    pub(super) link: Link,
    pub(super) depth: usize,
    pub(super) model_name: Arc<str>,
    pub(super) payload: Arc<Payload>,
}

impl Job {
    /// What comes before the keys and values in its file.
    pub(super) fn header(&self) -> io::Result<Vec<u8>> {
        let (payload, mut metadata) =
            (&*self.payload, layout::metadata_for(self.link, &self.model_name, self.depth));
        payload.recall.iter().for_each(|recall| recall.write(&payload.tokens, &mut metadata));
        let sides = payload.sides.each_ref().map(|side| &**side);
        eng::header(&metadata, payload.geometry, payload.block_size, payload.precision, sides)
            .map_err(io::Error::other)
    }
}

#[derive(Default)]
pub(super) struct Queue {
    /// Heads first. A job stays until it is finished, so that its block stays readable.
    jobs: VecDeque<Job>,
    payloads: HashMap<Key, Arc<Payload>>,
    bytes: u64,
    finished: u64,
    failures: VecDeque<FailedWrite>,
    failure_count: usize,
    /// How many of those some flush has reported.
    reported: usize,
    /// The last blocks of prefixes that were used, whose files' times should say so.
    pub(super) used: HashSet<Link>,
    pub(super) is_closing: bool,
}

impl Queue {
    pub(super) fn payload(&self, key: &Key) -> Option<&Arc<Payload>> {
        self.payloads.get(key)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// An empty queue has room for anything, or a block larger than the budget would never fit.
    pub(super) fn has_room(&self, bytes: u64, budget: u64) -> bool {
        self.is_empty() || self.bytes + bytes <= budget
    }

    /// Jobs finished so far, and accepted so far.
    pub(super) fn progress(&self) -> (u64, u64) {
        (self.finished, self.finished + self.jobs.len() as u64)
    }

    pub(super) fn push(&mut self, job: Job) {
        self.bytes += job.payload.bytes();
        self.payloads.insert(job.link.key, Arc::clone(&job.payload));
        self.jobs.push_back(job);
    }

    pub(super) fn oldest(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter()
    }

    /// Ends the oldest job.
    pub(super) fn finish(&mut self, failure: Option<FailedWrite>) {
        let Some(job) = self.jobs.pop_front() else { return };
        self.payloads.remove(&job.link.key);
        self.bytes -= job.payload.bytes();
        self.finished += 1;
        if let Some(failure) = failure {
            self.failure_count += 1;
            self.failures.push_back(failure);
            self.failures.drain(..self.failures.len().saturating_sub(MAX_LISTED_FAILURES));
        }
    }

    pub(super) fn failure_count(&self) -> usize {
        self.failure_count
    }

    /// The failures that no flush has reported, and all after the first `own_from`.
    pub(super) fn report_failures(&mut self, own_from: Option<usize>) -> Result<(), Error> {
        let reported = std::mem::replace(&mut self.reported, self.failure_count);
        let count = self.failure_count - own_from.map_or(reported, |own| own.min(reported));
        let listed = self.failures.range(self.failures.len().saturating_sub(count)..);
        if count == 0 {
            Ok(())
        } else {
            Err(Error::WritesFailed { count, failures: listed.cloned().collect() })
        }
    }
}
