use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::{DEFAULT_BLOCK_SIZE, Error, Policy, Precision, Tier};

/// The settings of a [`Store`](crate::Store). Budgets are in bytes.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    /// Where the disk tier keeps its files. Default `None`: no disk tier.
    pub folder: Option<PathBuf>,
    /// For blocks in RAM. Default 2 GiB.
    pub memory_budget: u64,
    /// For all of the store's files in the folder, whichever process wrote them. At least 64 KiB. The
    /// folder remembers it. Default [`Self::UNSTATED_DISK_BUDGET`].
    pub disk_budget: u64,
    /// For blocks that wait to be written. Past it, `insert`, `extend` and `append` wait. Default 512 MiB.
    pub queue_budget: u64,
    /// Tokens in a block, up to 65,536. Default 256. Stores of different sizes share no blocks.
    pub block_size: usize,
    /// How blocks are picked for eviction.
    pub policy: Policy,
    /// How full blocks are kept, in every tier. Default lossless.
    pub precision: Precision,
    /// Where blocks are shared with other machines. Default `None`. Its uploads have a `queue_budget` of their
    /// own, past which they are put off.
    pub shared: Option<Arc<dyn Tier>>,
    /// The longest that a lookup waits for that tier, up to an hour. What has arrived by then is used. Default 2 s.
    pub shared_deadline: Duration,
}

impl StoreOptions {
    /// The `disk_budget` that states none, and leaves the folder the one that it remembers. A folder that
    /// remembers none gets 16 GiB, or what it holds if that is more.
    ///
    /// It is one byte over 16 GiB, so that 16 GiB can still be stated.
    pub const UNSTATED_DISK_BUDGET: u64 = (16 << 30) + 1;

    pub(super) fn check(&self) -> Result<(), Error> {
        if !(1..=1 << 16).contains(&self.block_size) {
            return Err(Error::BadSetting("the block size must be from 1 to 65,536"));
        }
        if self.folder.is_some() && self.disk_budget < 64 << 10 {
            return Err(Error::BadSetting("the disk budget must be at least 64 KiB"));
        }
        if self.shared_deadline > Duration::from_secs(3600) {
            return Err(Error::BadSetting("the shared tier's deadline must be an hour or less"));
        }
        Ok(())
    }
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            folder: None,
            memory_budget: 2 << 30,
            disk_budget: Self::UNSTATED_DISK_BUDGET,
            queue_budget: 512 << 20,
            block_size: DEFAULT_BLOCK_SIZE,
            policy: Policy::default(),
            precision: Precision::default(),
            shared: None,
            shared_deadline: Duration::from_secs(2),
        }
    }
}
