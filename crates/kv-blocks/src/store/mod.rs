//! The prefix cache.

mod budget;
mod disk;
#[cfg(test)]
mod fault_tests;
mod job;
mod layout;
mod ledger;
mod lookup;
pub mod maintenance;
mod options;
mod payload;
mod pins;
mod queue;
mod recall;
mod remote;
mod retriever;
mod sequence;
mod state;
mod stats;
mod turn;
mod writer;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use self::disk::Disk;
pub use self::options::StoreOptions;
use self::queue::WriteQueue;
pub use self::retriever::{Found, Retriever};
pub use self::sequence::Sequence;
use self::state::Shared;
pub use self::stats::{StoreSnapshot, StoreStats};
pub use self::writer::FailedWrite;
use crate::durable::Files;
use crate::key;
use crate::{Error, Identity, Kv, Prompt};

/// A cache of the KV of prompts' prefixes, in RAM and on disk.
///
/// Clones are handles to one store, for any thread. When the last handle and [`Sequence`] are
/// dropped, queued writes are finished first.
#[derive(Clone)]
pub struct Store(Arc<Open>);

struct Open {
    shared: Arc<Shared>,
    /// The writer, and the uploader.
    threads: Vec<JoinHandle<()>>,
}

impl Drop for Open {
    fn drop(&mut self) {
        for queue in self.queues() {
            queue.close();
        }
        for thread in self.threads.drain(..) {
            _ = thread.join();
        }
    }
}

impl Open {
    fn queues(&self) -> impl Iterator<Item = &WriteQueue> {
        let disk = self.shared.disk.iter().map(|disk| &disk.queue);
        disk.chain(self.shared.remote.iter().map(|remote| &remote.queue))
    }
}

impl Store {
    /// A store that is warm with whatever `folder` holds, and deletes none of it. The folder is created if
    /// need be, and keeps the disk budget that was last stated for it.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::with_options(StoreOptions { folder: Some(folder.into()), ..StoreOptions::default() })
    }

    /// A store with other settings. A folder that is over a stated `disk_budget` is evicted down to it.
    pub fn with_options(options: StoreOptions) -> Result<Self, Error> {
        Self::with_files(options, Files::default())
    }

    fn with_files(options: StoreOptions, files: Files) -> Result<Self, Error> {
        options.check()?;
        let folder = options.folder.clone().unwrap_or_default();
        let stats = Arc::new(StoreStats::default());
        let disk = options.folder.as_ref().map(|folder| Disk::new(folder, files, &options, &stats));
        let disk = disk.transpose().map_err(Error::io(&folder))?;
        let shared = Arc::new(Shared::new(options, disk, stats));
        shared
            .disk
            .iter()
            .try_for_each(|disk| disk.warm_up(&shared))
            .map_err(Error::io(&folder))?;
        let mut open = Open { shared: Arc::clone(&shared), threads: Vec::new() };
        let mut start = |name: &str, work: fn(&Shared)| {
            let shared = Arc::clone(&shared);
            let thread = std::thread::Builder::new().name(name.into()).spawn(move || work(&shared));
            thread.map(|thread| open.threads.push(thread)).map_err(Error::io(&folder))
        };
        if shared.disk.is_some() {
            start("kv-blocks writer", |shared| {
                shared.disk.iter().for_each(|disk| disk.write_until_closed(shared))
            })?;
        }
        if shared.remote.is_some() {
            start("kv-blocks uploader", |shared| {
                shared.remote.iter().for_each(|remote| remote.upload_until_closed(shared))
            })?;
        }
        Ok(Self(Arc::new(open)))
    }

    /// The longest cached prefix of `prompt` that leaves its last token out, as running that is what
    /// gives the next token's logits. It may be empty.
    pub fn resume<'a>(&self, identity: &Identity, prompt: impl Into<Prompt<'a>>) -> Sequence {
        let prompt = prompt.into();
        self.find(identity, prompt, prompt.tokens.len().saturating_sub(1))
    }

    /// The longest cached prefix of `prompt`, which may be empty, or all of it.
    ///
    /// Blocks are read and verified now. One that is damaged or cannot be read ends the prefix.
    pub fn lookup<'a>(&self, identity: &Identity, prompt: impl Into<Prompt<'a>>) -> Sequence {
        let prompt = prompt.into();
        self.find(identity, prompt, prompt.tokens.len())
    }

    /// How many tokens [`Self::lookup`] would find if no file were damaged. It reads no block, does
    /// not ask the shared tier, and does not count as a use.
    pub fn cached_tokens<'a>(&self, identity: &Identity, prompt: impl Into<Prompt<'a>>) -> usize {
        let (prompt, shared) = (prompt.into(), self.shared());
        let links = key::links(&self.own(identity), shared.options.block_size, prompt);
        let blocks = lookup::find_local(shared, &links).len();
        prompt.whole_media_within(blocks * shared.options.block_size)
    }

    /// Caches the full blocks of `prompt`, given the KV of all its tokens. It stops at the first new
    /// block that holds NaN or infinity, which [`StoreStats::non_finite_blocks`] counts.
    ///
    /// To give only the KV that follows a cached prefix, use [`Sequence::extend`].
    pub fn insert<'a>(
        &self,
        identity: &Identity,
        prompt: impl Into<Prompt<'a>>,
        kv: &Kv,
    ) -> Result<(), Error> {
        Sequence::insert(self, &self.own(identity), prompt.into(), kv)
    }

    /// `Ok` once every block given so far, by any thread, is durable and in any shared tier.
    ///
    /// It tries again those that have failed, if RAM, the disk or a sequence still has them. A block that still
    /// fails makes every flush fail, until it is stored or [discarded](Self::discard_failed_writes).
    /// Inserting it again is another way to store it.
    pub fn flush(&self) -> Result<(), Error> {
        let start = Instant::now();
        let on_disk =
            self.shared().disk.as_ref().map_or(Ok(()), |disk| disk.flush(self.shared(), start));
        let shared = self
            .shared()
            .remote
            .as_ref()
            .map_or(Ok(()), |remote| remote.flush(self.shared(), start));
        match (on_disk, shared) {
            (Err(disk), Err(shared)) => {
                Err(Error::BothTiersFailed { disk: Box::new(disk), shared: Box::new(shared) })
            }
            (on_disk, shared) => on_disk.and(shared),
        }
    }

    /// Gives up on the writes and uploads that have failed so far, so that no [flush](Self::flush) reports
    /// them any more. Returns how many they were. Blocks in RAM stay there.
    pub fn discard_failed_writes(&self) -> usize {
        self.0.queues().map(WriteQueue::discard_failures).sum()
    }

    /// The live statistics.
    pub fn stats(&self) -> &Arc<StoreStats> {
        &self.shared().stats
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    /// A lossy block has another key than the lossless one, so that neither is served for the other.
    fn own<'a>(&self, identity: &'a Identity) -> Cow<'a, Identity> {
        let label = self.shared().options.precision.label();
        label.map_or(Cow::Borrowed(identity), |label| {
            Cow::Owned(identity.with("precision", label.as_bytes()))
        })
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.shared().options).finish()
    }
}
