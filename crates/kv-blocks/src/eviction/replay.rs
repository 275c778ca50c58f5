use xxhash_rust::xxh3::xxh3_64;

use super::{Catalog, Policy};
use crate::key::{Key, Link};

/// A store's own index and policy without any payloads, to learn what a capacity would achieve.
pub struct Replay {
    catalog: Catalog<()>,
    capacity: u64,
    hits: u64,
    requested: u64,
}

impl Replay {
    /// An empty cache with room for so many blocks.
    pub fn new(capacity_blocks: u64, policy: Policy) -> Self {
        Self { catalog: Catalog::new(policy), capacity: capacity_blocks, hits: 0, requested: 0 }
    }

    /// Looks up a prompt and then stores it. Returns how many of its leading blocks were cached.
    ///
    /// Each of `blocks` is an id for a full block, which may stand for its own tokens alone or for all
    /// that precede it too.
    pub fn request(&mut self, blocks: &[u64]) -> usize {
        let mut parent = None;
        let link = |id: u64| {
            let key = Key(bytemuck::cast([id, 0, 0, 0]));
            Link { key, parent: parent.replace(key) }
        };
        let links: Vec<_> = Self::prefix_ids(blocks).map(link).collect();
        let catalog = &mut self.catalog;
        catalog.request(&links);
        let hits = links.iter().take_while(|link| catalog.memory.get(&link.key).is_some()).count();
        for (&link, stamp) in links.iter().zip(catalog.offer(&links)) {
            catalog.admit(link, stamp, ((), 1), self.capacity, &mut Vec::new());
        }
        self.hits += hits as u64;
        self.requested += blocks.len() as u64;
        hits
    }

    /// For each of a prompt's `blocks`, an id that stands for all that precede it too, as
    /// [`HitRateCurve::record_prefix`](cache_stats::HitRateCurve::record_prefix) needs.
    pub fn prefix_ids(blocks: &[u64]) -> impl Iterator<Item = u64> {
        blocks.iter().scan(0, |prefix, &block| {
            *prefix = xxh3_64(bytemuck::bytes_of(&[*prefix, block]));
            Some(*prefix)
        })
    }

    /// Blocks hit over blocks requested, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hits as f64 / self.requested.max(1) as f64
    }
}

impl std::fmt::Debug for Replay {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Replay")
            .field("capacity", &self.capacity)
            .field("hit_rate", &self.hit_rate())
            .finish()
    }
}
