//! Which blocks each tier holds, and which goes next. Nothing here knows of payloads or files.

mod age;
mod class;
mod hazard;
mod history;
mod index;
mod referee;
mod replay;

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use self::class::Class;
use self::history::History;
pub(crate) use self::index::Index;
pub use self::replay::Replay;
use crate::key::{Key, Link};

/// How a store picks blocks to evict. Either way a block goes only after all that follow it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// Learns from the requests which kinds of block come back, and when. It acts as LRU until, and
    /// unless, what it has learned would clearly have done better.
    #[default]
    Adaptive,
    /// The least recently used.
    Lru,
}

/// When a block was last used, in requests, and how.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    time: u64,
    class: Class,
}

const TIERS: usize = 2;
const MEMORY: usize = 0;
const DISK: usize = 1;

/// The two tiers, with what the memory tier keeps for each block as `T`.
pub(crate) struct Catalog<T> {
    history: History,
    pub(crate) memory: Index<T>,
    /// With the size that each file had when this store last wrote it or read it whole.
    pub(crate) disk: Index<Option<u64>>,
    /// How many sequences use each block, by short key: a collision only spares a block.
    holders: HashMap<u64, u32>,
    shared: usize,
}

impl<T> Catalog<T> {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            history: History::new(policy),
            memory: Index::new(),
            disk: Index::new(),
            holders: HashMap::default(),
            shared: 0,
        }
    }

    /// Notes that a prompt's blocks were asked for, and returns their new stamps.
    pub(crate) fn request(&mut self, links: &[Link]) -> Vec<Stamp> {
        let stamps = self.history.request(links, [self.memory.len(), self.disk.len()]);
        self.touch(links, &stamps);
        stamps
    }

    /// Notes that a prompt's blocks were offered, which says nothing about their being wanted.
    /// `links` may start at the last block that was offered or asked for before.
    pub(crate) fn offer(&mut self, links: &[Link]) -> Vec<Stamp> {
        let stamps = self.history.offer(links, [self.memory.len(), self.disk.len()]);
        self.touch(links, &stamps);
        stamps
    }

    fn touch(&mut self, links: &[Link], stamps: &[Stamp]) {
        self.memory.touch(links, stamps);
        self.disk.touch(links, stamps);
    }

    /// Keeps a block from eviction until it is released as often.
    pub(crate) fn hold(&mut self, key: Key) {
        let holders = self.holders.entry(key.short()).or_default();
        *holders += 1;
        self.shared += usize::from(*holders == 2);
    }

    pub(crate) fn release(&mut self, key: Key) {
        if let Entry::Occupied(mut holders) = self.holders.entry(key.short()) {
            *holders.get_mut() -= 1;
            match holders.get() {
                0 => drop(holders.remove()),
                1 => self.shared -= 1,
                _ => {}
            }
        }
    }

    /// Blocks that have a holder.
    pub(crate) fn held(&self) -> usize {
        self.holders.len()
    }

    /// Blocks with more than one holder.
    pub(crate) fn shared(&self) -> usize {
        self.shared
    }

    /// Puts a block in memory, if its parent is there and `budget` can be made to have room.
    /// Returns whether it was added, and hands over what was evicted.
    pub(crate) fn admit(
        &mut self,
        link: Link,
        stamp: Stamp,
        (value, bytes): (T, u64),
        budget: u64,
        evicted: &mut Vec<T>,
    ) -> bool {
        let is_orphan = link.parent.is_some_and(|parent| self.memory.get(&parent).is_none());
        if is_orphan || bytes > budget || self.memory.get(&link.key).is_some() {
            return false;
        }
        while self.memory.bytes() > budget - bytes {
            let Some(victim) = self.victim(&self.memory, MEMORY, link.parent) else { return false };
            evicted.extend(self.memory.remove(&victim.key, &self.history));
        }
        self.memory.insert(link, bytes, stamp, value);
        true
    }

    /// The file to delete to make room, for a child of `parent` if there is one.
    pub(crate) fn disk_victim(&self, parent: Option<Key>) -> Option<Link> {
        self.victim(&self.disk, DISK, parent)
    }

    /// Notes a block's file, as just used unless it is known already.
    pub(crate) fn found_on_disk(&mut self, link: Link, bytes: u64) {
        let stamp = self.history.stamp_of(&link.key).unwrap_or(self.history.fresh_stamp());
        self.disk.insert(link, bytes, stamp, None);
    }

    /// Notes a file that was just written, or read and verified.
    pub(crate) fn sound_on_disk(&mut self, link: Link, bytes: u64) {
        self.found_on_disk(link, bytes);
        self.disk.set(&link.key, Some(bytes));
    }

    pub(crate) fn is_sound_on_disk(&self, key: &Key, bytes: u64) -> bool {
        self.disk.get(key) == Some(&Some(bytes))
    }

    pub(crate) fn gone_from_disk(&mut self, key: &Key) {
        self.disk.remove(key, &self.history);
    }

    /// Moves a file to the back of the line for eviction.
    pub(crate) fn spare_on_disk(&mut self, link: Link) {
        self.disk.touch(&[link], &[self.history.fresh_stamp()]);
    }

    fn victim<V>(&self, index: &Index<V>, tier: usize, parent: Option<Key>) -> Option<Link> {
        let is_in_use = |key: &Key| Some(*key) == parent || self.holders.contains_key(&key.short());
        index.victim(|stamp| self.history.worth(tier, stamp), is_in_use)
    }
}
