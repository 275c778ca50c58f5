//! How processes that share a folder take turns, and learn what the others changed.
//!
//! The ledger file is locked around every change. It holds a count of changes and a ring of the last
//! files changed, each noted before it is touched. A reader looks at those files itself, so a note
//! whose writer was killed does no harm, and notes need never be synced. After the count stands the budget
//! that was last stated for the folder, or 0.

use std::fs::{DirBuilder, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::layout::LEDGER_FILE;
use crate::durable::{Files, folder_of};
use crate::key::{Key, Link};

const SLOTS: u64 = 255;
const SLOT_BYTES: u64 = 64;
/// The count and the budget take the first slot.
pub(super) const LEDGER_BYTES: u64 = (1 + SLOTS) * SLOT_BYTES;
const BUDGET_OFFSET: u64 = 8;
const NO_PARENT: [u8; 32] = [0; 32];
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

/// Creates a store's folder, for its owner alone, unless it is there.
pub(super) fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let missing: Vec<_> = folder
        .ancestors()
        .take_while(|path| !path.as_os_str().is_empty() && !path.exists())
        .collect();
    builder.recursive(true).create(folder)?;
    missing.into_iter().try_for_each(|created| Files::default().sync_folder(folder_of(created)))
}

/// Takes a lock that another holds, unless that one is stuck.
fn wait_for_lock(file: File, patience: Duration) -> io::Result<File> {
    let stuck = || {
        io::Error::new(
            io::ErrorKind::TimedOut,
            "another process does not release the folder's lock",
        )
    };
    if patience.is_zero() {
        return Err(stuck());
    }
    // On a thread, as polling would starve behind a busy writer. One that is given up on ends, and
    // releases the lock, as soon as it gets it.
    let (locked, outcome) = mpsc::sync_channel(0);
    thread::Builder::new().spawn(move || locked.send(file.lock().map(|()| file)))?;
    outcome.recv_timeout(patience).map_err(|_| stuck())?
}

/// The budget that was last stated for a folder, read without the lock.
pub(super) fn remembered_budget(folder: &Path) -> Option<u64> {
    budget_in(&File::open(folder.join(LEDGER_FILE)).ok()?)
}

fn budget_in(ledger: &File) -> Option<u64> {
    let budget = u64::from_le_bytes(read_at(ledger, BUDGET_OFFSET).ok()?);
    (budget > 0).then_some(budget)
}

/// The count of changes that are certainly finished, read without the lock.
pub(super) fn finished_changes(folder: &Path) -> Option<u64> {
    let count = read_at(&File::open(folder.join(LEDGER_FILE)).ok()?, 0).ok()?;
    Some(u64::from_le_bytes(count).wrapping_sub(1))
}

/// The folder's lock, held until this is dropped.
pub(super) struct Ledger {
    file: File,
    changes: u64,
}

impl Ledger {
    /// Fails with `TimedOut` if another keeps the lock for longer than `patience`.
    pub(super) fn lock(folder: &Path, patience: Duration) -> io::Result<Self> {
        create_folder(folder)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file =
            options.read(true).write(true).create(true).open(folder.join(LEDGER_FILE))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => file = wait_for_lock(file, patience)?,
            outcome => outcome?,
        }
        if file.metadata()?.len() < LEDGER_BYTES {
            // A new ledger counts from anywhere, so that nobody takes it for one that was deleted.
            let mut blank = vec![0; LEDGER_BYTES as usize];
            blank[..8].copy_from_slice(&(RandomState::new().hash_one(()) >> 1).to_le_bytes());
            write_at(&file, 0, &blank)?;
        }
        Ok(Self { changes: u64::from_le_bytes(read_at(&file, 0)?), file })
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes
    }

    pub(super) fn budget(&self) -> Option<u64> {
        budget_in(&self.file)
    }

    pub(super) fn set_budget(&mut self, bytes: u64) -> io::Result<()> {
        if self.budget() != Some(bytes) {
            write_at(&self.file, BUDGET_OFFSET, &bytes.to_le_bytes())?;
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// The files changed after the first `seen` changes, if the ring still has them all.
    pub(super) fn changed_since(&self, seen: u64) -> Option<Vec<Link>> {
        // The oldest slot may have been overwritten by a writer that was killed before it counted.
        if !(0..SLOTS).contains(&self.changes.checked_sub(seen)?) {
            return None;
        }
        let link = |change| {
            let [key, parent] = bytemuck::cast(read_at::<64>(&self.file, slot_of(change)).ok()?);
            Some(Link { key: Key(key), parent: (parent != NO_PARENT).then_some(Key(parent)) })
        };
        (seen..self.changes).map(link).collect()
    }

    /// Notes that a file is about to be written or deleted.
    pub(super) fn announce(&mut self, link: Link) -> io::Result<()> {
        write_at(
            &self.file,
            slot_of(self.changes),
            [link.key.0, link.parent.map_or(NO_PARENT, |parent| parent.0)].as_flattened(),
        )?;
        write_at(&self.file, 0, &self.changes.wrapping_add(1).to_le_bytes())?;
        self.changes = self.changes.wrapping_add(1);
        Ok(())
    }
}

fn slot_of(change: u64) -> u64 {
    (1 + change % SLOTS) * SLOT_BYTES
}

fn read_at<const N: usize>(mut file: &File, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes)).map(|()| bytes)
}

fn write_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes))
}
