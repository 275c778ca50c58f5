//! Empties the queue: on the store's own thread, and on any that finds it full or asks for a flush.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::PoisonError;
use std::time::{Duration, Instant, SystemTime};

use super::disk::{Declined, Disk, Turn};
use super::layout;
use super::queue::{FailedWrite, Job};
use super::state::{Shared, State};
use crate::Error;

/// Blocks that share one lock and one sync of the folder: so many, or fewer once they are this large.
const BATCH_BLOCKS: usize = 64;
const BATCH_BYTES: u64 = 128 << 20;
const NOTE_USE_EVERY: Duration = Duration::from_secs(10);

thread_local! {
    /// By store: its count of failures when this thread first gave it a block after its own last
    /// flush. Another thread's flush then cannot hide them.
    static UNFLUSHED: RefCell<HashMap<u64, usize>> = RefCell::default();
}

impl Disk {
    /// The background thread.
    pub(super) fn write_until_closed(&self, shared: &Shared) {
        let mut noted = Instant::now();
        loop {
            let is_idle = |state: &mut State| state.queue.is_empty() && !state.queue.is_closing;
            let waited =
                shared.has_work.wait_timeout_while(shared.lock_to_wait(), NOTE_USE_EVERY, is_idle);
            let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let (is_done, (_, accepted)) =
                (state.queue.is_closing && state.queue.is_empty(), state.queue.progress());
            drop(state);
            self.write_batch(shared, accepted);
            if is_done || noted.elapsed() >= NOTE_USE_EVERY {
                self.note_use(shared);
                noted = Instant::now();
            }
            if is_done {
                return;
            }
        }
    }

    /// Queues a block, unless it is queued, or on disk as this store last wrote or read it.
    pub(super) fn enqueue(&self, shared: &Shared, job: Job) {
        let size = layout::size_of(&self.folder, job.link);
        let state = shared.lock();
        let _ = UNFLUSHED.try_with(|unflushed| {
            *unflushed.borrow_mut().entry(self.id).or_insert(state.queue.failure_count())
        });
        if size.is_some_and(|bytes| state.catalog.is_sound_on_disk(&job.link.key, bytes)) {
            return;
        }
        drop(state);
        loop {
            let mut state = shared.lock();
            if state.queue.payload(&job.link.key).is_some() {
                return;
            }
            if state.queue.has_room(job.payload.bytes(), shared.options.queue_budget) {
                state.queue.push(job);
                shared.stats.ssd.record_save();
                return shared.has_work.notify_one();
            }
            let (finished, _) = state.queue.progress();
            drop(state);
            shared.stats.ssd.ssd_inline_write_fallbacks().add(1);
            self.write_batch(shared, finished + 1);
        }
    }

    pub(super) fn flush(&self, shared: &Shared) -> Result<(), Error> {
        let (_, accepted) = shared.lock().queue.progress();
        while self.write_batch(shared, accepted) {}
        self.note_use(shared);
        // A block that was skipped as present may be the unsynced rename of a process that was killed.
        let synced = self.files.sync_folder(&self.folder).map_err(Error::io(&self.folder));
        let own_from = UNFLUSHED.try_with(|unflushed| unflushed.borrow_mut().remove(&self.id));
        shared.lock().queue.report_failures(own_from.ok().flatten()).and(synced)
    }

    /// Writes some of the oldest jobs among the first `accepted`. False if those are all finished.
    fn write_batch(&self, shared: &Shared, accepted: u64) -> bool {
        let unfinished = |state: &State| accepted.saturating_sub(state.queue.progress().0) as usize;
        if unfinished(&shared.lock()) == 0 {
            return false;
        }
        let mut turn = self.turn(shared);
        let (state, mut bytes) = (shared.lock(), 0);
        let mut jobs = Vec::new();
        for job in state.queue.oldest().take(unfinished(&state).min(BATCH_BLOCKS)) {
            bytes += job.payload.bytes();
            jobs.push(job.clone());
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        drop(state);

        // Once for the batch, as a lock that is not to be had takes long to give up on.
        let locked = turn.lock_folder(true).map(drop);
        let write = |job| match &locked {
            Ok(()) => self.write_job(shared, &mut turn, job),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        };
        let outcomes: Vec<_> = jobs.iter().map(write).collect();
        let synced = if outcomes.iter().any(Result::is_ok) {
            self.files.sync_folder(&self.folder)
        } else {
            Ok(())
        };
        let mut state = shared.lock();
        for (job, outcome) in jobs.iter().zip(outcomes) {
            let unsynced = || {
                synced.as_ref().err().map(|error| {
                    io::Error::new(error.kind(), format!("the folder was not synced: {error}"))
                })
            };
            let cause = outcome.err().or_else(unsynced);
            match &cause {
                None => shared.stats.ssd.record_save_persisted(),
                Some(cause) if cause.get_ref().is_some_and(|inner| inner.is::<Declined>()) => {
                    shared.stats.ssd.ssd_write_drops().add(1)
                }
                Some(_) => shared.stats.ssd.record_save_failed(),
            }
            state.queue.finish(cause.map(|cause| FailedWrite {
                path: layout::path_of(&self.folder, job.link),
                block: job.depth,
                cause: cause.into(),
            }));
        }
        true
    }

    fn write_job(&self, shared: &Shared, turn: &mut Turn<'_>, job: &Job) -> io::Result<()> {
        if turn.has_sound(job.link) {
            return Ok(());
        }
        // No lookup could reach it, and it would push out blocks that one can.
        if job.link.parent.is_some_and(|parent| shared.lock().catalog.disk.get(&parent).is_none()) {
            return Err(io::Error::other(Declined::NoParent));
        }
        let [keys, values] = &job.payload.sides;
        turn.write(job.link, &[&job.header()?, keys, values])
    }

    /// Sets the times of files that were used, which order them for eviction after a restart.
    fn note_use(&self, shared: &Shared) {
        let used = std::mem::take(&mut shared.lock().queue.used);
        for link in used {
            // A file that is gone or read-only keeps its time, and is at worst evicted early.
            let _ = File::open(layout::path_of(&self.folder, link))
                .and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}
