//! The disk tier: reading blocks, and changing the folder within its budget.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use foldhash::HashSet;

use super::layout::{self, TEMPORARY_FILE};
use super::ledger::{self, LEDGER_BYTES, Ledger};
use super::payload::Payload;
use super::state::Shared;
use crate::durable::{Files, remove_if_present};
use crate::key::{Key, Link};
use crate::{Error, Geometry};

/// Why a write was not even tried.
#[derive(Debug, thiserror::Error)]
pub(super) enum Declined {
    #[error("the disk budget has no room for it beside the blocks before it and those in use")]
    NoRoom,
    #[error("the block before it failed, or was evicted")]
    NoParent,
}

/// The folder is listed again, for files that no store announced, when that takes no more than this
/// share of the time.
const RESCAN_SHARE: u32 = 200;

pub(super) struct Disk {
    /// Unique in the process.
    pub(super) id: u64,
    pub(super) folder: PathBuf,
    pub(super) files: Files,
    /// How many of the ledger's changes the catalog has. Its lock is this process's turn to write.
    seen: Mutex<Option<u64>>,
    rescan_after: Mutex<Instant>,
}

impl Disk {
    pub(super) fn new(folder: &Path, files: Files) -> io::Result<Self> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        ledger::create_folder(folder)?;
        // The working directory may change.
        Ok(Self {
            id: OPENED.fetch_add(1, Ordering::Relaxed),
            rescan_after: Mutex::new(Instant::now()),
            folder: std::path::absolute(folder)?,
            files,
            seen: Mutex::new(ledger::finished_changes(folder)),
        })
    }

    pub(super) fn turn<'a>(&'a self, shared: &'a Shared) -> Turn<'a> {
        Turn {
            shared,
            disk: self,
            seen: self.seen.lock().unwrap_or_else(PoisonError::into_inner),
            ledger: None,
        }
    }

    /// Learns what the folder holds, and brings that within the budget.
    pub(super) fn warm_up(&self, shared: &Shared) -> io::Result<()> {
        self.scan(shared)?;
        let mut turn = self.turn(shared);
        // A folder that is read-only or busy is still of use. The first write sees to the budget.
        let _ = turn
            .lock_folder(false)
            .map(drop)
            .and_then(|()| turn.evict_down_to(shared.options.disk_budget, None));
        Ok(())
    }

    /// Makes the catalog agree with the folder. Files that are new to it are ordered by their times.
    fn scan(&self, shared: &Shared) -> io::Result<()> {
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
        *self.rescan_after() = start + start.elapsed() * RESCAN_SHARE;
        Ok(())
    }

    fn rescan_after(&self) -> MutexGuard<'_, Instant> {
        self.rescan_after.lock().unwrap_or_else(PoisonError::into_inner)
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
            match file.map(|file| Payload::of_file(file, tokens, geometry, &shared.options)) {
                Ok(Some(payload)) => return Some(payload),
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

/// This process's turn to write, and from its first change on, the folder's lock.
pub(super) struct Turn<'a> {
    shared: &'a Shared,
    disk: &'a Disk,
    seen: MutexGuard<'a, Option<u64>>,
    ledger: Option<Ledger>,
}

impl Turn<'_> {
    /// Takes the folder's lock, and learns what other processes did meanwhile.
    pub(super) fn lock_folder(&mut self, wait: bool) -> io::Result<&mut Ledger> {
        let (ledger, folder) = (self.ledger.take(), &self.disk.folder);
        if let Some(held) = ledger {
            return Ok(self.ledger.insert(held));
        }
        let ledger = Ledger::lock(folder, wait)?;
        remove_if_present(&folder.join(TEMPORARY_FILE))?;
        let is_recent = Instant::now() < *self.disk.rescan_after();
        match self.seen.filter(|_| is_recent).and_then(|seen| ledger.changed_since(seen)) {
            Some(changed) => changed.into_iter().for_each(|link| self.look_at(link)),
            None => self.disk.scan(self.shared)?,
        }
        Ok(self.ledger.insert(ledger))
    }

    /// Whether a block's file is there and reads back.
    pub(super) fn has_sound(&self, link: Link) -> bool {
        let folder = &self.disk.folder;
        let size = layout::size_of(folder, link).filter(|_| layout::read(folder, link).is_ok());
        size.inspect(|&bytes| self.shared.lock().catalog.sound_on_disk(link, bytes)).is_some()
    }

    /// Writes a block's file, evicting others first so that the budget always holds.
    pub(super) fn write(&mut self, link: Link, parts: &[&[u8]]) -> io::Result<()> {
        let (Disk { folder, files, .. }, bytes) =
            (self.disk, parts.iter().map(|part| part.len() as u64).sum());
        if layout::size_of(folder, link).is_some() {
            self.remove(link)?;
        }
        self.shared.lock().catalog.gone_from_disk(&link.key);
        self.evict_down_to(self.shared.options.disk_budget.saturating_sub(bytes), link.parent)?;
        self.lock_folder(true)?.announce(link)?;
        files.put(&layout::path_of(folder, link), Some(TEMPORARY_FILE), parts)?;
        self.shared.lock().catalog.sound_on_disk(link, bytes);
        Ok(())
    }

    /// Evicts until the store's files take at most `bytes`, sparing `parent`.
    pub(super) fn evict_down_to(&mut self, bytes: u64, parent: Option<Key>) -> io::Result<()> {
        let no_room = || io::Error::new(io::ErrorKind::QuotaExceeded, Declined::NoRoom);
        let room = bytes.checked_sub(LEDGER_BYTES).ok_or_else(no_room)?;
        loop {
            let state = self.shared.lock();
            if state.catalog.disk.bytes() <= room {
                return Ok(());
            }
            let victim = state.catalog.disk_victim(parent).ok_or_else(no_room)?;
            drop(state);
            self.remove(victim)?;
            self.shared.stats.ssd.record_eviction();
            self.shared.stats.prefix.record_eviction();
        }
    }

    pub(super) fn remove(&mut self, link: Link) -> io::Result<()> {
        self.lock_folder(true)?.announce(link)?;
        let removed = self.disk.files.remove(&layout::path_of(&self.disk.folder, link));
        let catalog = &mut self.shared.lock().catalog;
        match removed {
            Ok(()) => catalog.gone_from_disk(&link.key),
            Err(_) => {
                self.shared.stats.ssd.evict_unlink_failures().add(1);
                // So that the next write tries another.
                catalog.spare_on_disk(link);
            }
        }
        removed
    }

    /// Makes the catalog agree with one file.
    fn look_at(&self, link: Link) {
        let size = layout::size_of(&self.disk.folder, link);
        let catalog = &mut self.shared.lock().catalog;
        match size {
            Some(bytes) => catalog.found_on_disk(link, bytes),
            None => catalog.gone_from_disk(&link.key),
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(ledger) = &self.ledger {
            *self.seen = Some(ledger.changes());
        }
    }
}
