//! Changes to the folder: under its lock, and within its budget.

use std::io;
use std::sync::MutexGuard;
use std::time::{Duration, Instant};

use super::budget::{Budget, Limit};
use super::disk::Disk;
use super::layout::{self, TEMPORARY_FILE};
use super::ledger::{LEDGER_BYTES, LOCK_TIMEOUT, Ledger};
use super::queue::is_out_of_space;
use super::state::Shared;
use crate::durable::remove_if_present;
use crate::key::{Key, Link};

/// What one turn leaves for the next.
pub(super) struct Turns {
    /// How many of the ledger's changes the catalog has.
    seen: Option<u64>,
    budget: Budget,
    /// Whether the ledger has been told this store's stated budget, which it is only once.
    has_stated: bool,
    /// When a wait for the lock last timed out, unless the lock was had since.
    timed_out: Option<Instant>,
}

impl Turns {
    pub(super) fn new(seen: Option<u64>) -> Self {
        Self { seen, budget: Budget::Inherited(u64::MAX), has_stated: false, timed_out: None }
    }
}

/// This process's turn to write, and from its first change on, the folder's lock.
pub(super) struct Turn<'a> {
    shared: &'a Shared,
    disk: &'a Disk,
    turns: MutexGuard<'a, Turns>,
    ledger: Option<Ledger>,
}

impl<'a> Turn<'a> {
    pub(super) fn new(shared: &'a Shared, disk: &'a Disk, turns: MutexGuard<'a, Turns>) -> Self {
        Self { shared, disk, turns, ledger: None }
    }

    pub(super) fn set_budget(&mut self, budget: Budget) {
        self.turns.budget = budget;
        self.shared.stats.ssd.configured_max_size_bytes().set(budget.bytes());
        self.shared.stats.ssd.max_size_bytes().set(self.limit().bytes());
    }

    /// Takes the folder's lock. After one time-out, the writes that follow fail without a wait of their own.
    pub(super) fn lock_folder(&mut self) -> io::Result<&mut Ledger> {
        let is_stuck = self.turns.timed_out.is_some_and(|when| when.elapsed() < LOCK_TIMEOUT);
        let patience = if is_stuck { Duration::ZERO } else { LOCK_TIMEOUT };
        self.lock_folder_within(patience)
    }

    /// Takes the folder's lock, and learns what other processes did meanwhile.
    pub(super) fn lock_folder_within(&mut self, patience: Duration) -> io::Result<&mut Ledger> {
        if let Some(held) = self.ledger.take() {
            return Ok(self.ledger.insert(held));
        }
        let locked = Ledger::lock(&self.disk.folder, patience);
        match &locked {
            Ok(_) => self.turns.timed_out = None,
            Err(error) if error.kind() == io::ErrorKind::TimedOut && !patience.is_zero() => {
                self.turns.timed_out = Some(Instant::now());
            }
            Err(_) => {}
        }
        let mut ledger = locked?;
        remove_if_present(&self.disk.folder.join(TEMPORARY_FILE))?;
        self.catch_up(&ledger)?;
        self.exchange_budget(&mut ledger)?;
        Ok(self.ledger.insert(ledger))
    }

    fn catch_up(&self, ledger: &Ledger) -> io::Result<()> {
        let seen = self.turns.seen.filter(|_| self.disk.was_scanned_lately());
        let Some(changed) = seen.and_then(|seen| ledger.changed_since(seen)) else {
            return self.disk.scan(self.shared);
        };
        for link in changed {
            self.look_at(link);
        }
        Ok(())
    }

    /// Has the folder remember a budget that was stated, or else follows the one that it remembers.
    fn exchange_budget(&mut self, ledger: &mut Ledger) -> io::Result<()> {
        match (self.turns.budget, ledger.budget()) {
            (Budget::Stated(bytes), remembered)
                if !self.turns.has_stated || remembered.is_none() =>
            {
                ledger.set_budget(bytes)?;
                self.turns.has_stated = true;
            }
            (Budget::Inherited(_), Some(bytes)) => self.set_budget(Budget::Inherited(bytes)),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn has_file(&self, link: Link) -> bool {
        layout::size_of(&self.disk.folder, link).is_some()
    }

    /// Whether a block's file is there and reads back.
    pub(super) fn has_sound(&self, link: Link) -> bool {
        let folder = &self.disk.folder;
        let size = layout::size_of(folder, link).filter(|_| layout::read(folder, link).is_ok());
        size.inspect(|&bytes| self.shared.lock().catalog.sound_on_disk(link, bytes)).is_some()
    }

    /// Writes a block's file, evicting others first so that the limit always holds.
    pub(super) fn write(&mut self, link: Link, parts: &[&[u8]]) -> io::Result<()> {
        let bytes = parts.iter().map(|part| part.len() as u64).sum();
        if layout::size_of(&self.disk.folder, link).is_some() {
            self.remove(link)?;
        }
        self.shared.lock().catalog.gone_from_disk(&link.key);
        let limit = self.limit();
        self.shared.stats.ssd.max_size_bytes().set(limit.bytes());
        self.make_room(limit, bytes, link.parent)?;

        let mut outcome = self.put(link, parts);
        // A quota, or a want of inodes, does not show in the free space.
        if outcome.as_ref().is_err_and(is_out_of_space) {
            let limit = Limit::FileSystem(self.present_bytes());
            if self.make_room(limit, bytes, link.parent).is_ok() {
                outcome = self.put(link, parts);
            }
        }
        outcome?;
        self.shared.lock().catalog.sound_on_disk(link, bytes);
        Ok(())
    }

    fn put(&mut self, link: Link, parts: &[&[u8]]) -> io::Result<()> {
        self.lock_folder()?.announce(link)?;
        self.disk.files.put(&layout::path_of(&self.disk.folder, link), Some(TEMPORARY_FILE), parts)
    }

    /// Evicts until the store's files take at most `bytes`.
    pub(super) fn evict_down_to(&mut self, bytes: u64) -> io::Result<()> {
        self.make_room(Limit::Budget(bytes), 0, None)
    }

    /// Evicts until `bytes` more are within `limit`, sparing `parent`.
    fn make_room(&mut self, limit: Limit, bytes: u64, parent: Option<Key>) -> io::Result<()> {
        if LEDGER_BYTES + bytes > limit.bytes() {
            return Err(limit.no_room());
        }
        while self.present_bytes() + bytes > limit.bytes() {
            let victim = self.shared.lock().catalog.disk_victim(parent);
            self.remove(victim.ok_or_else(|| limit.no_room())?)?;
            self.shared.stats.ssd.record_eviction();
            self.shared.stats.prefix.record_eviction();
        }
        Ok(())
    }

    pub(super) fn remove(&mut self, link: Link) -> io::Result<()> {
        self.lock_folder()?.announce(link)?;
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

    fn limit(&self) -> Limit {
        Limit::new(self.turns.budget, &self.disk.folder, self.present_bytes())
    }

    /// What the store's files take.
    fn present_bytes(&self) -> u64 {
        self.shared.lock().catalog.disk.bytes() + LEDGER_BYTES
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
            self.turns.seen = Some(ledger.changes());
        }
    }
}
