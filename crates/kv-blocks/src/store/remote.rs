//! The shared tier: fetching in parallel within a deadline, and uploading in the background.

use std::collections::VecDeque;
use std::io;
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
    /// What was last seen of a block there: true if sound or queued, false if damaged.
    is_sound: HashMap<Key, bool>,
    /// Since the last flush, and the last one's cause.
    failures: (usize, String),
    rests_until: Option<Instant>,
    is_closing: bool,
}

impl State {
    fn is_resting(&self) -> bool {
        self.rests_until.is_some_and(|until| Instant::now() < until)
    }

    fn remember(&mut self, key: Key, is_sound: bool) {
        if self.is_sound.len() >= MOST_REMEMBERED {
            self.is_sound.clear();
        }
        self.is_sound.insert(key, is_sound);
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
            AtomicUsize::new(if self.lock().is_resting() { 0 } else { links.len() }),
        );
        let slots: Vec<_> = links.iter().map(|_| OnceLock::new()).collect();
        let work = || {
            while let Some(at) = Some(next.fetch_add(1, Ordering::Relaxed))
                .filter(|&at| at < end.load(Ordering::Relaxed))
            {
                let tokens = &tokens[at * options.block_size..][..options.block_size];
                let outcome = self.get(shared, links[at], tokens, geometry, deadline);
                let (mut state, key) = (self.lock(), links[at].key);
                match outcome {
                    Ok(Some(payload)) => {
                        state.remember(key, true);
                        _ = slots[at].set(payload);
                        continue;
                    }
                    Ok(None) => _ = state.is_sound.remove(&key),
                    Err(error) => {
                        stats.record_error();
                        match error {
                            Error::Io { .. } => state.rests_until = Some(Instant::now() + REST),
                            _ => state.remember(key, false),
                        }
                    }
                }
                end.fetch_min(at, Ordering::Relaxed);
            }
        };
        // Not on the caller's thread, which may belong to an async runtime, nor on rayon's, which are few.
        std::thread::scope(|scope| {
            for _ in 0..FETCHES_AT_ONCE.min(end.load(Ordering::Relaxed)) {
                _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
        });
        let payloads: Vec<_> = slots.into_iter().map_while(OnceLock::into_inner).collect();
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
        if state.is_sound.get(&job.link.key) == Some(&true)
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
            let state = self
                .changed
                .wait_while(self.lock(), |state| state.uploads.is_empty() && !state.is_closing);
            let state = state.unwrap_or_else(PoisonError::into_inner);
            let Some(job) = state.uploads.front().cloned() else { return };
            let (is_resting, is_damaged) =
                (state.is_resting(), state.is_sound.get(&job.link.key) == Some(&false));
            drop(state);
            let outcome = if is_resting { None } else { Some(self.upload(&job, is_damaged)) };

            let mut state = self.lock();
            if let Some(Ok(())) = outcome {
                shared.stats.shared.record_save_persisted();
                state.remember(job.link.key, true);
            } else {
                shared.stats.shared.record_save_failed();
                state.failures.0 += 1;
                if let Some(Err(cause)) = outcome {
                    (state.failures.1, state.rests_until) =
                        (cause.to_string(), Some(Instant::now() + REST));
                }
            }
            state.queued_bytes -= job.payload.bytes();
            state.uploads.pop_front();
            state.finished += 1;
            self.changed.notify_all();
        }
    }

    fn upload(&self, job: &Job, is_damaged: bool) -> io::Result<()> {
        let (name, deadline) = (layout::name_of(job.link), Instant::now() + UPLOAD_DEADLINE);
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
            (count, cause) if cause.is_empty() => {
                Err(Error::NotShared { count, cause: "it had just failed".into() })
            }
            (count, cause) => Err(Error::NotShared { count, cause }),
        }
    }

    pub(super) fn close(&self) {
        self.lock().is_closing = true;
        self.changed.notify_all();
    }
}
