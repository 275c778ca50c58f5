use std::path::PathBuf;

use crate::{DEFAULT_BLOCK_SIZE, Error, Policy};

/// The settings of a [`Store`](crate::Store). Budgets are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreOptions {
    /// Where the disk tier keeps its files. Default `None`: no disk tier.
    pub folder: Option<PathBuf>,
    /// For blocks in RAM. Default 2 GiB.
    pub memory_budget: u64,
    /// For all of the store's files in the folder, whichever process wrote them. Default 16 GiB, and
    /// at least 64 KiB.
    pub disk_budget: u64,
    /// For blocks that wait to be written. Past it, the caller helps to write. Default 512 MiB.
    pub queue_budget: u64,
    /// Tokens in a block, up to 65,536. Default 256. Stores of different sizes share no blocks.
    pub block_size: usize,
    /// How blocks are picked for eviction.
    pub policy: Policy,
}

impl StoreOptions {
    pub(super) fn check(&self) -> Result<(), Error> {
        if !(1..=1 << 16).contains(&self.block_size) {
            return Err(Error::BadOption("the block size must be from 1 to 65,536"));
        }
        if self.folder.is_some() && self.disk_budget < 64 << 10 {
            return Err(Error::BadOption("the disk budget must be at least 64 KiB"));
        }
        Ok(())
    }
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            folder: None,
            memory_budget: 2 << 30,
            disk_budget: 16 << 30,
            queue_budget: 512 << 20,
            block_size: DEFAULT_BLOCK_SIZE,
            policy: Policy::default(),
        }
    }
}
