//! The blocks that were used last, up to a number of bytes.

use std::sync::{Arc, Mutex, PoisonError};

use cache_stats::{BaseSnapshot, BaseStats};
use lru::LruCache;

use super::block::Block;

/// The dataset, and the block's number in it.
pub(super) type Key = (&'static str, usize);

pub(super) struct Cache {
    pub(super) capacity: usize,
    /// With their bytes in all.
    blocks: Mutex<(LruCache<Key, Arc<Block>>, usize)>,
    stats: BaseStats,
}

impl Cache {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            blocks: Mutex::new((LruCache::unbounded(), 0)),
            stats: BaseStats::default(),
        }
    }

    fn weight(&self, block: &Block) -> usize {
        // Linux allows a process 65,530 mappings.
        let least = if block.is_mapped() { self.capacity / 8192 } else { 0 };
        least.max(block.bytes().len() + 256)
    }

    pub(super) fn get(&self, key: Key) -> Option<Arc<Block>> {
        let block = self.blocks.lock().unwrap_or_else(PoisonError::into_inner).0.get(&key).cloned();
        if block.is_some() {
            self.stats.record_hit()
        } else {
            self.stats.record_miss()
        }
        block
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.blocks.lock().unwrap_or_else(PoisonError::into_inner).0.contains(&key)
    }

    pub(super) fn insert(&self, key: Key, block: Block) -> Arc<Block> {
        // These are unmapped once the lock is free.
        let (block, mut evicted) = (Arc::new(block), Vec::new());
        let (blocks, bytes) = &mut *self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        if self.weight(&block) <= self.capacity && !blocks.contains(&key) {
            *bytes += self.weight(&block);
            blocks.put(key, block.clone());
        }
        while *bytes > self.capacity
            && let Some((_, oldest)) = blocks.pop_lru()
        {
            *bytes -= self.weight(&oldest);
            self.stats.record_eviction();
            evicted.push(oldest);
        }
        block
    }

    pub(super) fn stats(&self) -> BaseSnapshot {
        self.stats.snapshot()
    }
}
