//! The prefix cache.

mod disk;
#[cfg(test)]
mod fault_tests;
mod layout;
mod ledger;
mod lookup;
pub mod maintenance;
mod options;
mod payload;
mod queue;
mod recall;
mod remote;
mod retriever;
mod sequence;
mod state;
mod stats;
mod writer;

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use self::disk::Disk;
pub use self::options::StoreOptions;

pub use self::queue::FailedWrite;
use self::remote::Remote;
pub use self::retriever::{Found, Retriever};
pub use self::sequence::Sequence;
use self::state::Shared;
pub use self::stats::{StoreSnapshot, StoreStats};
use crate::durable::Files;
use crate::key::{self, Link};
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
        self.shared.lock().queue.is_closing = true;
        self.shared.has_work.notify_one();
        self.shared.remote.iter().for_each(Remote::close);
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

impl Store {
    /// A store with the default budgets, warm with whatever `folder` holds. It is created if need be.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::with_options(StoreOptions { folder: Some(folder.into()), ..StoreOptions::default() })
    }

    /// A store with other settings. A folder that is over the budget is evicted down to it.
    pub fn with_options(options: StoreOptions) -> Result<Self, Error> {
        Self::with_files(options, Files::default())
    }

    fn with_files(options: StoreOptions, files: Files) -> Result<Self, Error> {
        options.check()?;
        let folder = options.folder.clone().unwrap_or_default();
        let disk = options.folder.as_ref().map(|folder| Disk::new(folder, files)).transpose();
        let shared = Arc::new(Shared::new(options, disk.map_err(Error::io(&folder))?));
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
        let links = key::links(&self.own(identity), shared.options.block_size, prompt, &[]);
        let state = shared.lock();
        let at_hand: Vec<_> = links.iter().map(|link| state.at_hand(&link.key).is_some()).collect();
        drop(state);
        let is_cached =
            |&(&link, at_hand): &(&Link, bool)| at_hand || self.file_size(link).is_some();
        prompt.whole_media_within(
            links.iter().zip(at_hand).take_while(is_cached).count() * shared.options.block_size,
        )
    }

    /// Caches the full blocks of `prompt`, given the KV of all its tokens.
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

    /// Returns once every block given so far is durable and in any shared tier, or says which are not.
    ///
    /// It reports the failures that no flush has yet, and any since the calling thread first gave a
    /// block after its own last flush. To try a block again, insert it again.
    pub fn flush(&self) -> Result<(), Error> {
        let on_disk = self.shared().disk.as_ref().map_or(Ok(()), |disk| disk.flush(self.shared()));
        on_disk.and(self.shared().remote.as_ref().map_or(Ok(()), Remote::flush))
    }

    /// The live statistics.
    pub fn stats(&self) -> &Arc<StoreStats> {
        &self.shared().stats
    }

    fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// A lossy block has another key than the lossless one, so that neither is served for the other.
    fn own<'a>(&self, identity: &'a Identity) -> Cow<'a, Identity> {
        let label = self.shared().options.precision.label();
        label.map_or(Cow::Borrowed(identity), |label| {
            Cow::Owned(identity.with("precision", label.as_bytes()))
        })
    }

    fn file_size(&self, link: Link) -> Option<u64> {
        layout::size_of(&self.shared().disk.as_ref()?.folder, link)
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.shared().options).finish()
    }
}
