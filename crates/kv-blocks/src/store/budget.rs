//! How much a store's folder may take.

use std::io;
use std::path::Path;

use super::StoreOptions;
use super::queue::Declined;

const DEFAULT_BYTES: u64 = 16 << 30;
/// Of the space that its files and the free space make together, a store leaves this share free.
const FREE_SHARE: u64 = 8;
const MOST_LEFT_FREE: u64 = 8 << 30;

#[derive(Clone, Copy)]
pub(super) enum Budget {
    /// The caller's, which the folder then remembers.
    Stated(u64),
    /// The folder's own.
    Inherited(u64),
}

impl Budget {
    /// For a folder that takes `present_bytes` now, and may remember a budget.
    pub(super) fn new(options: &StoreOptions, remembered: Option<u64>, present_bytes: u64) -> Self {
        if options.disk_budget == StoreOptions::UNSTATED_DISK_BUDGET {
            Self::Inherited(remembered.unwrap_or(present_bytes.max(DEFAULT_BYTES)))
        } else {
            Self::Stated(options.disk_budget)
        }
    }

    pub(super) fn bytes(self) -> u64 {
        let (Self::Stated(bytes) | Self::Inherited(bytes)) = self;
        bytes
    }
}

/// The most that a store's files may take, and what sets that.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Budget(u64),
    FileSystem(u64),
}

impl Limit {
    /// `budget`, or less if the file system could not hold that much beside the rest that it holds.
    pub(super) fn new(budget: Budget, folder: &Path, present_bytes: u64) -> Self {
        // Some file systems do not tell their size, or give it as 0.
        let space = fs4::statvfs(folder).ok().filter(|space| space.total_space() > 0);
        let Some(space) = space else { return Self::Budget(budget.bytes()) };
        let within_reach = present_bytes.saturating_add(space.available_space());
        let usable = within_reach - (within_reach / FREE_SHARE).min(MOST_LEFT_FREE);
        if usable < budget.bytes() {
            Self::FileSystem(usable)
        } else {
            Self::Budget(budget.bytes())
        }
    }

    pub(super) fn bytes(self) -> u64 {
        let (Self::Budget(bytes) | Self::FileSystem(bytes)) = self;
        bytes
    }

    /// The error of a write that cannot be brought within it.
    pub(super) fn no_room(self) -> io::Error {
        match self {
            Self::Budget(_) => io::Error::new(io::ErrorKind::QuotaExceeded, Declined::OverBudget),
            Self::FileSystem(_) => {
                io::Error::new(io::ErrorKind::StorageFull, Declined::FileSystemFull)
            }
        }
    }
}
