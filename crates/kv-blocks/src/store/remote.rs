//! The shared tier: fetching in parallel within a deadline, and uploading in the background.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::layout;
use super::payload::Payload;
use super::queue::Job;
use super::state::Shared;
use crate::key::{Key, Link};
use crate::{Error, Geometry, Tier, eng};

const FETCHES_AT_ONCE: usize = 8;
const UPLOAD_DEADLINE: Duration = Duration::from_secs(20);
/// A tier that has failed is left alone for this long, so that few calls wait for it.
const REST: Duration = Duration::from_secs(2);
/// A block may expire there, so what was seen of it is trusted for no longer.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MOST_REMEMBERED: usize = 1 << 17;

pub(super) struct Remote {
    tier: Arc<dyn Tier>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// A job stays until it is finished.
    uploads: VecDeque<Job>,
    queued_bytes: u64,
    finished: u64,
    /// Whether a block there was sound, or perhaps damaged, and when.
    seen: HashMap<Key, (bool, Instant)>,
    /// Uploads that were dropped or failed since the last flush, and why the last one was.
    failures: (usize, String),
    /// Until when lookups leave the tier alone, and uploads do, with the cause. A lookup that runs out
    /// of time says nothing against uploads.
    fetches_rest: Option<Instant>,
    uploads_rest: Option<(Instant, String)>,
    /// When the store closed.
    closed: Option<Instant>,
}

impl State {
    fn is_sound(&self, key: &Key) -> Option<bool> {
        self.seen
            .get(key)
            .filter(|(_, when)| when.elapsed() < REMEMBERED_FOR)
            .map(|&(is_sound, _)| is_sound)
    }

    fn remember(&mut self, key: Key, is_sound: bool) {
        if self.seen.len() >= MOST_REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(key, (is_sound, Instant::now()));
    }
}

impl Remote {
    pub(super) fn new(tier: Arc<dyn Tier>) -> Self {
        Self { tier, state: Mutex::default(), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The leading blocks of `links` that arrive sound and in time. `tokens` start where they do.
    pub(super) fn fetch(
        &self,
        shared: &Shared,
        links: &[Link],
        tokens: &[u32],
        geometry: Geometry,
    ) -> Vec<Payload> {
        let (options, stats) = (&shared.options, &shared.stats.shared);
        let deadline = Instant::now() + options.shared_deadline;
        let (next, end) = (
            AtomicUsize::new(0),
            AtomicUsize::new(
                if self.lock().fetches_rest.is_some_and(|until| Instant::now() < until) {
                    0
                } else {
                    links.len()
                },
            ),
        );
        let slots: Vec<_> = links.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            while let Some(at) = Some(next.fetch_add(1, Ordering::Relaxed))
                .filter(|&at| at < end.load(Ordering::Relaxed))
            {
                let tokens = &tokens[at * options.block_size..][..options.block_size];
                let outcome = self.get(shared, links[at], tokens, geometry, deadline);
                if outcome.is_err() {
                    stats.record_error();
                }
                if !matches!(outcome, Ok(Some(_))) {
                    end.fetch_min(at, Ordering::Relaxed);
                }
                _ = slots[at].set(outcome);
            }
        };
        // Not on the caller's thread, which may belong to an async runtime, nor on rayon's, which are few.
        std::thread::scope(|scope| {
            for _ in 0..FETCHES_AT_ONCE.min(end.load(Ordering::Relaxed)) {
                _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
        });
        let (mut state, mut payloads) = (self.lock(), Vec::new());
        for (at, outcome) in slots.into_iter().map_while(OnceLock::into_inner).enumerate() {
            // The blocks after one that is gone or damaged have likely met the same fate.
            match outcome {
                Ok(Some(payload)) => {
                    state.remember(links[at].key, true);
                    payloads.push(payload);
                    continue;
                }
                Ok(None) => links[at..].iter().for_each(|link| _ = state.seen.remove(&link.key)),
                Err(Error::Io { .. }) => state.fetches_rest = Some(Instant::now() + REST),
                Err(_) => links[at..].iter().for_each(|link| state.remember(link.key, false)),
            }
            break;
        }
        payloads.iter().for_each(|_| stats.record_load());
        stats.misses().add(u64::from(payloads.len() < links.len()));
        payloads
    }

    fn get(
        &self,
        shared: &Shared,
        link: Link,
        tokens: &[u32],
        geometry: Geometry,
        deadline: Instant,
    ) -> Result<Option<Payload>, Error> {
        let name = layout::name_of(link);
        let path = Path::new(&name);
        let damaged = |reason: &str| Error::Damaged { path: path.into(), reason: reason.into() };
        let Some((len, bytes)) = self.tier.get(&name, deadline).map_err(Error::io(path))? else {
            return Ok(None);
        };
        // The length bounds what is allocated. A quantised block of few tokens is larger than a lossless one.
        let numbers: usize = geometry
            .shapes(shared.options.block_size + 64)
            .iter()
            .map(|shape| shape.iter().product::<usize>())
            .sum();
        if len > 4 * numbers as u64 + eng::MAX_HEADER_BYTES as u64 {
            return Err(damaged("it is too long"));
        }
        let file = layout::checked(path, link, eng::decode_stream(path, len, bytes)?)?;
        Payload::of_file(file, Some(tokens), geometry, &shared.options)
            .map(Some)
            .ok_or_else(|| damaged("it is of another kind"))
    }

    /// Queues a block, unless the tier is known to have it. It never waits: past the budget, it is dropped.
    pub(super) fn enqueue(&self, shared: &Shared, job: Job) {
        let (mut state, stats) = (self.lock(), &shared.stats.shared);
        if state.is_sound(&job.link.key) == Some(true)
            || state.uploads.iter().any(|queued| queued.link == job.link)
        {
            return;
        }
        if !state.uploads.is_empty()
            && state.queued_bytes + job.payload.bytes() > shared.options.queue_budget
        {
            stats.ssd_write_drops().add(1);
            state.failures = (state.failures.0 + 1, "the queue's budget was full".into());
            return;
        }
        stats.record_save();
        state.queued_bytes += job.payload.bytes();
        state.uploads.push_back(job);
        self.changed.notify_all();
    }

    /// The background thread. Heads go first.
    pub(super) fn upload_until_closed(&self, shared: &Shared) {
        loop {
            let state = self.changed.wait_while(self.lock(), |state| {
                state.uploads.is_empty() && state.closed.is_none()
            });
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.uploads.front().cloned() else { return };
            let (now, is_damaged) = (Instant::now(), state.is_sound(&job.link.key) == Some(false));
            let resting = state.uploads_rest.clone().filter(|(until, _)| now < *until);
            let deadline = state.closed.unwrap_or(now) + UPLOAD_DEADLINE;
            drop(state);
            let failure = resting.or_else(|| {
                // So that a flush does not wait for ever for a tier that panics.
                let outcome =
                    catch_unwind(AssertUnwindSafe(|| self.upload(&job, is_damaged, deadline)));
                let cause = outcome.map_or(Some("it panicked".into()), |outcome| {
                    outcome.err().map(|error| error.to_string())
                });
                cause.map(|cause| (Instant::now() + REST, cause))
            });

            let mut state = self.lock();
            if let Some((_, cause)) = &failure {
                shared.stats.shared.record_save_failed();
                state.failures = (state.failures.0 + 1, cause.clone());
            } else {
                shared.stats.shared.record_save_persisted();
                state.remember(job.link.key, true);
            }
            state.uploads_rest = failure;
            state.queued_bytes -= job.payload.bytes();
            state.uploads.pop_front();
            state.finished += 1;
            self.changed.notify_all();
        }
    }

    fn upload(&self, job: &Job, is_damaged: bool, deadline: Instant) -> io::Result<()> {
        let name = layout::name_of(job.link);
        if Instant::now() >= deadline {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if is_damaged || !self.tier.contains(&name, deadline)? {
            let [keys, values] = &job.payload.sides;
            self.tier.put(&name, [&job.header()?[..], keys, values].concat(), deadline)?;
        }
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<(), Error> {
        let state = self.lock();
        let accepted = state.finished + state.uploads.len() as u64;
        let state = self.changed.wait_while(state, |state| state.finished < accepted);
        match std::mem::take(&mut state.unwrap_or_else(PoisonError::into_inner).failures) {
            (0, _) => Ok(()),
            (count, cause) => Err(Error::NotShared { count, cause }),
        }
    }

    pub(super) fn close(&self) {
        self.lock().closed = Some(Instant::now());
        self.changed.notify_all();
    }
}
