//! What a store's handles and its writer share. All bookkeeping is under one lock, which is never
//! held during I/O or a copy.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use super::disk::Disk;
use super::payload::Payload;
use super::queue::Queue;
use super::remote::Remote;
use super::{StoreOptions, StoreStats};
use crate::eviction::{Catalog, Stamp};
use crate::key::{Key, Link};

pub(super) struct Shared {
    pub(super) options: StoreOptions,
    pub(super) disk: Option<Disk>,
    pub(super) remote: Option<Remote>,
    pub(super) stats: Arc<StoreStats>,
    state: Mutex<State>,
    /// Signalled when the queue has work, and when the store closes.
    pub(super) has_work: Condvar,
}

pub(super) struct State {
    pub(super) catalog: Catalog<Arc<Payload>>,
    pub(super) queue: Queue,
    /// The size of the latest block, which turns the budget into blocks for the gauges.
    block_bytes: u64,
    /// Freed once the lock is released.
    evicted: Vec<Arc<Payload>>,
}

impl State {
    /// A block that needs no reading.
    pub(super) fn at_hand(&self, key: &Key) -> Option<&Arc<Payload>> {
        self.catalog.memory.get(key).or_else(|| self.queue.payload(key))
    }
}

impl Shared {
    pub(super) fn new(options: StoreOptions, disk: Option<Disk>) -> Self {
        let stats = StoreStats::default();
        stats.prefix.block_size().set(options.block_size as u64);
        stats.ssd.hot_cache_max_bytes().set(options.memory_budget);
        for limit in [stats.ssd.max_size_bytes(), stats.ssd.configured_max_size_bytes()] {
            limit.set(disk.as_ref().map_or(0, |_| options.disk_budget));
        }
        let state = State {
            catalog: Catalog::new(options.policy),
            queue: Queue::default(),
            block_bytes: 0,
            evicted: Vec::new(),
        };
        Self {
            remote: options.shared.clone().map(Remote::new),
            options,
            disk,
            stats: Arc::new(stats),
            state: Mutex::new(state),
            has_work: Condvar::new(),
        }
    }

    pub(super) fn lock(&self) -> Locked<'_> {
        Locked { shared: self, state: Some(self.lock_to_wait()) }
    }

    /// The lock alone, for a condition variable.
    pub(super) fn lock_to_wait(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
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
