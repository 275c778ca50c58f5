//! What a store's handles and its threads share. The catalog is under one lock, which is never held during
//! I/O or a copy.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard};

use super::disk::Disk;
use super::payload::{BlockKind, Payload};
use super::remote::Remote;
use super::{StoreOptions, StoreStats};
use crate::eviction::{Catalog, Stamp};
use crate::key::{Key, Link};
use crate::{Geometry, lock};

pub(super) struct Shared {
    pub(super) options: StoreOptions,
    pub(super) disk: Option<Disk>,
    pub(super) remote: Option<Remote>,
    pub(super) stats: Arc<StoreStats>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) catalog: Catalog<Arc<Payload>>,
    /// The size of the latest block, which turns the budget into blocks for the gauges.
    block_bytes: u64,
    /// Freed once the lock is released.
    evicted: Vec<Arc<Payload>>,
}

impl Shared {
    pub(super) fn new(options: StoreOptions, disk: Option<Disk>, stats: Arc<StoreStats>) -> Self {
        stats.prefix.block_size().set(options.block_size as u64);
        stats.ssd.hot_cache_max_bytes().set(options.memory_budget);
        let state =
            State { catalog: Catalog::new(options.policy), block_bytes: 0, evicted: Vec::new() };
        let remote =
            options.shared.clone().map(|tier| Remote::new(tier, options.queue_budget, &stats));
        Self { options, disk, remote, stats, state: Mutex::new(state) }
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { shared: self, state: Some(lock(&self.state)) }
    }

    pub(super) fn block_kind(&self, geometry: Geometry) -> BlockKind {
        BlockKind {
            geometry,
            block_size: self.options.block_size,
            precision: self.options.precision,
        }
    }

    /// A block that needs no reading.
    pub(super) fn at_hand(&self, key: &Key) -> Option<Arc<Payload>> {
        let in_memory = lock(&self.state).catalog.memory.get(key).cloned();
        in_memory.or_else(|| self.queued(key))
    }

    /// A block that waits to be written to the disk.
    pub(super) fn queued(&self, key: &Key) -> Option<Arc<Payload>> {
        self.disk.as_ref()?.queue.payload(key)
    }

    /// How many of the leading `links` every tier behind RAM is known to have, or to have in its queue.
    pub(super) fn blocks_in_every_tier(&self, links: &[Link]) -> usize {
        let mut count = links.len();
        if let Some(disk) = &self.disk {
            let state = lock(&self.state);
            let is_there = |link: &&Link| {
                state.catalog.disk.get(&link.key).is_some() || disk.queue.is_waiting(&link.key)
            };
            count = links.iter().take_while(is_there).count();
        }
        if let Some(remote) = &self.remote {
            count =
                links[..count].iter().take_while(|link| remote.has_or_awaits(&link.key)).count();
        }
        count
    }
}

/// The state, locked. Releasing it brings the gauges up to date.
pub(super) struct Locked<'a> {
    shared: &'a Shared,
    /// `Some` until dropped.
    state: Option<MutexGuard<'a, State>>,
}

impl Locked<'_> {
    /// Puts a block in RAM if there can be room, and says whether it did.
    pub(super) fn admit(&mut self, link: Link, stamp: Stamp, payload: &Arc<Payload>) -> bool {
        let (budget, state) = (self.shared.options.memory_budget, &mut **self);
        state.block_bytes = payload.bytes();
        state.catalog.admit(
            link,
            stamp,
            (Arc::clone(payload), payload.bytes()),
            budget,
            &mut state.evicted,
        )
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        self.state.as_ref().expect("locked until dropped")
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut State {
        self.state.as_mut().expect("locked until dropped")
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let (StoreStats { prefix, paged, ssd, .. }, options) =
            (&*self.shared.stats, &self.shared.options);
        let Catalog { memory, disk, .. } = &self.catalog;
        let blocks = memory.len() as u64;
        let free =
            (options.memory_budget - memory.bytes()).checked_div(self.block_bytes).unwrap_or(0);
        paged.allocated_blocks().set(blocks);
        paged.free_blocks().set(free);
        paged.total_blocks().set(blocks + free);
        paged.shared_blocks().set(self.catalog.shared() as u64);
        self.shared.stats.blocks_in_use.set(self.catalog.held() as u64);
        paged.total_tokens_cached().set(blocks * options.block_size as u64);
        ssd.hot_cache_entries().set(blocks);
        ssd.hot_cache_size_bytes().set(memory.bytes());
        ssd.num_files().set(disk.len() as u64);
        ssd.total_size_bytes().set(disk.bytes());

        let evicted = std::mem::take(&mut self.evicted);
        self.state = None;
        let count = evicted.len() as u64;
        paged.evictions().add(count);
        // A prefix is lost when it leaves the last tier.
        if self.shared.disk.is_some() { ssd.hot_cache_evictions() } else { prefix.evictions() }
            .add(count);
    }
}
