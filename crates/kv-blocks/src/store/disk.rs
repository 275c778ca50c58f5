//! The disk tier: what its folder holds, and reading blocks from it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::budget::Budget;
use super::ledger::{self, LEDGER_BYTES};
use super::payload::Payload;
use super::queue::WriteQueue;
use super::state::Shared;
use super::turn::{Turn, Turns};
use super::{StoreOptions, StoreStats, layout};
use crate::durable::Files;
use crate::key::{Key, Link};
use crate::{Error, Geometry, lock};

/// The folder is listed again, for files that no store announced, when that takes no more than this
/// share of the time.
const RESCAN_SHARE: u32 = 200;

pub(super) struct Disk {
    pub(super) folder: PathBuf,
    pub(super) files: Files,
    pub(super) queue: WriteQueue,
    /// The last blocks of prefixes that were used, whose files' times should say so.
    pub(super) used: Mutex<HashSet<Link>>,
    /// Its lock is this process's turn to write.
    turns: Mutex<Turns>,
    rescan_after: Mutex<Instant>,
}

impl Disk {
    pub(super) fn new(
        folder: &Path,
        files: Files,
        options: &StoreOptions,
        stats: &Arc<StoreStats>,
    ) -> io::Result<Self> {
        ledger::create_folder(folder)?;
        Ok(Self {
            // The working directory may change.
            folder: std::path::absolute(folder)?,
            files,
            queue: WriteQueue::new(options.queue_budget, stats, |stats| &stats.ssd),
            used: Mutex::default(),
            turns: Mutex::new(Turns::new(ledger::finished_changes(folder))),
            rescan_after: Mutex::new(Instant::now()),
        })
    }

    pub(super) fn turn<'a>(&'a self, shared: &'a Shared) -> Turn<'a> {
        Turn::new(shared, self, lock(&self.turns))
    }

    /// Learns what the folder holds. It deletes blocks only to meet a budget that the caller stated.
    pub(super) fn warm_up(&self, shared: &Shared) -> io::Result<()> {
        self.scan(shared)?;
        let present_bytes = shared.lock().catalog.disk.bytes() + LEDGER_BYTES;
        let remembered = ledger::remembered_budget(&self.folder);
        let budget = Budget::new(&shared.options, remembered, present_bytes);
        let mut turn = self.turn(shared);
        turn.set_budget(budget);
        // A folder that is read-only or busy is still of use. The first write sees to the budget.
        let is_locked = turn.lock_folder_within(Duration::ZERO).is_ok();
        if is_locked && let Budget::Stated(bytes) = budget {
            _ = turn.evict_down_to(bytes);
        }
        Ok(())
    }

    /// Whether the folder has been listed so lately that the ledger alone should be trusted.
    pub(super) fn was_scanned_lately(&self) -> bool {
        Instant::now() < *lock(&self.rescan_after)
    }

    /// Makes the catalog agree with the folder. Files that are new to it are ordered by their times.
    pub(super) fn scan(&self, shared: &Shared) -> io::Result<()> {
        let start = Instant::now();
        let (listed, known) =
            (layout::list(&self.folder)?, shared.lock().catalog.disk.keys().collect::<Vec<_>>());
        let mut gone: HashSet<Key> = known.into_iter().collect();
        // In parts, so that no lookup waits long.
        for files in listed.chunks(512) {
            let catalog = &mut shared.lock().catalog;
            for file in files {
                gone.remove(&file.link.key);
                catalog.found_on_disk(file.link, file.bytes);
            }
        }
        gone.iter().for_each(|key| shared.lock().catalog.gone_from_disk(key));
        *lock(&self.rescan_after) = start + start.elapsed() * RESCAN_SHARE;
        Ok(())
    }

    /// A block, if its file is there and sound. One that is not sound is counted and deleted.
    pub(super) fn read(
        &self,
        shared: &Shared,
        link: Link,
        tokens: Option<&[u32]>,
        geometry: Geometry,
    ) -> Option<Payload> {
        let ssd = &shared.stats.ssd;
        let path = layout::path_of(&self.folder, link);
        let modified = || path.metadata().and_then(|metadata| metadata.modified()).ok();
        let when_read = modified();
        let file = layout::read(&self.folder, link);
        let is_damaged =
            match file.map(|file| Payload::of_file(file, tokens, shared.block_kind(geometry))) {
                Ok(Some(payload)) => {
                    self.queue.note_stored(&link.key);
                    return Some(payload);
                }
                // Without a prompt, it may be another identity's.
                Ok(None) if tokens.is_none() => return None,
                Ok(_) | Err(Error::Damaged { .. } | Error::Unsupported { .. }) => true,
                // Another process evicted it.
                Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound => {
                    return None;
                }
                Err(_) => false,
            };
        ssd.record_error();
        // Without the folder's lock, which a lookup never waits for; so not if another process has
        // replaced the file meanwhile.
        if is_damaged && modified() == when_read {
            match self.files.remove(&path) {
                Ok(()) => shared.lock().catalog.gone_from_disk(&link.key),
                Err(_) => ssd.evict_unlink_failures().add(1),
            }
        }
        None
    }
}
