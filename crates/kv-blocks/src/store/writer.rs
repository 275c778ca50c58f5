//! Gives blocks to the disk's queue, and empties it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::disk::Disk;
use super::job::{Chain, Job};
use super::layout;
use super::queue::{Declined, Failure, WhenFull};
use super::state::Shared;
use super::turn::Turn;
use crate::key::Link;
use crate::{Error, lock};

/// Blocks that share one lock and one sync of the folder: so many, or fewer once they are this large.
const BATCH_BLOCKS: usize = 64;
const BATCH_BYTES: u64 = 128 << 20;
const NOTE_USE_EVERY: Duration = Duration::from_secs(10);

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

/// Whether the files of the blocks that a sequence was looked up with have been looked for. RAM may have
/// served them after a file was deleted, and the blocks that follow would then be out of reach.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Prefix {
    Unchecked,
    Checked,
}

impl Disk {
    /// Queues the blocks of `chain` from `first` on, but for those that are on disk as this store last
    /// wrote or read them.
    pub(super) fn give(&self, shared: &Shared, chain: Chain<'_>, first: usize, mut prefix: Prefix) {
        // Another process may have evicted those before them, which it does from the last back.
        let lost =
            chain.links[..first].iter().rev().take_while(|&&link| self.has_lost(link)).count();
        for depth in first - lost..chain.links.len() {
            let link = chain.links[depth];
            let mut job = chain.job(depth);
            if prefix == Prefix::Unchecked && depth > 0 {
                job.ancestors =
                    Some((0..depth).map(|earlier| chain.job(earlier).downgrade()).collect());
            }
            prefix = Prefix::Checked;
            let size = layout::size_of(&self.folder, link);
            let is_there =
                size.is_some_and(|bytes| shared.lock().catalog.is_sound_on_disk(&link.key, bytes));
            if is_there && job.ancestors.is_none() {
                self.queue.note_stored(&link.key);
            } else {
                self.queue.push(job, WhenFull::Wait);
            }
        }
    }

    /// Whether a block that was given has no file, and the queue does not know.
    fn has_lost(&self, link: Link) -> bool {
        !self.queue.is_waiting(&link.key)
            && !self.queue.has_failed(&link.key)
            && layout::size_of(&self.folder, link).is_none()
    }

    pub(super) fn flush(&self, shared: &Shared, start: Instant) -> Result<(), Error> {
        let outcome = self.queue.flush(start, &|place| shared.at_hand(&place.link.key));
        self.note_use();
        // A block that was skipped as present may be the unsynced rename of a process that was killed.
        let synced = self.files.sync_folder(&self.folder).map_err(Error::io(&self.folder));
        let Err(unstored) = outcome else { return synced };
        let failed_write = |Failure { job, cause }| FailedWrite {
            path: layout::path_of(&self.folder, job.place.link),
            block: job.place.depth,
            cause,
        };
        let failures = unstored.first.into_iter().map(failed_write).collect();
        Err(Error::WritesFailed { count: unstored.count, failures })
    }

    /// The background thread.
    pub(super) fn write_until_closed(&self, shared: &Shared) {
        let mut noted = Instant::now();
        self.queue.serve(&|place| shared.at_hand(&place.link.key), || {
            self.write_batch(shared);
            if noted.elapsed() >= NOTE_USE_EVERY {
                self.note_use();
                noted = Instant::now();
            }
        });
        self.note_use();
    }

    fn write_batch(&self, shared: &Shared) {
        if self.queue.len() == 0 {
            return;
        }
        let mut turn = self.turn(shared);
        let locked = turn.lock_folder().map(drop).map_err(Arc::new);
        let mut outcomes = Vec::new();
        for job in self.queue.oldest(BATCH_BLOCKS, BATCH_BYTES) {
            let write = |()| write_job(shared, &mut turn, &job).map_err(Arc::new);
            outcomes.push(locked.clone().and_then(write));
        }
        let synced = if outcomes.iter().any(Result::is_ok) { self.sync_folder() } else { Ok(()) };
        // So that whoever has flushed finds the folder unlocked.
        drop(turn);
        for outcome in outcomes {
            self.queue.finish_oldest(outcome.and(synced.clone()));
        }
    }

    fn sync_folder(&self) -> Result<(), Arc<io::Error>> {
        self.files.sync_folder(&self.folder).map_err(|error| {
            Arc::new(io::Error::new(error.kind(), format!("the folder was not synced: {error}")))
        })
    }

    /// Sets the times of files that were used, which order them for eviction after a restart.
    fn note_use(&self) {
        let used = std::mem::take(&mut *lock(&self.used));
        for link in used {
            // Windows sets a time only through a handle that may write.
            let file = File::options().write(true).open(layout::path_of(&self.folder, link));
            // A file that is gone or read-only keeps its time, and is at worst evicted early.
            _ = file.and_then(|file| file.set_modified(SystemTime::now()));
        }
    }
}

fn write_job(shared: &Shared, turn: &mut Turn<'_>, job: &Job) -> io::Result<()> {
    for ancestor in job.ancestors.as_deref().unwrap_or_default() {
        if !turn.has_file(ancestor.place.link)
            && let Some(ancestor) = ancestor.upgrade(&|place| shared.at_hand(&place.link.key))
        {
            write_job(shared, turn, &ancestor)?;
        }
    }
    let link = job.place.link;
    if turn.has_sound(link) {
        return Ok(());
    }
    // No lookup could reach it, and it would push out blocks that one can.
    if link.parent.is_some_and(|parent| shared.lock().catalog.disk.get(&parent).is_none()) {
        return Err(io::Error::other(Declined::NoParent));
    }
    let [keys, values] = &job.payload.sides;
    turn.write(link, &[&job.header()?, keys, values])
}
