//! The shared tier, and what this store has seen of it.

mod call;
mod download;
mod upload;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::call::Calls;
use self::download::Downloads;
use super::StoreStats;
use super::queue::WriteQueue;
use crate::key::Key;
use crate::{Tier, lock};

/// A block may expire there, so it is taken to be sound for no longer.
const REMEMBERED_FOR: Duration = Duration::from_secs(600);
const MOST_REMEMBERED: usize = 1 << 17;

pub(super) struct Remote {
    pub(super) queue: WriteQueue,
    calls: Calls,
    downloads: Mutex<Downloads>,
    seen: Mutex<HashMap<Key, Sighting>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Sound,
    PerhapsDamaged,
}

struct Sighting {
    condition: Condition,
    when: Instant,
}

impl Remote {
    pub(super) fn new(tier: Arc<dyn Tier>, queue_budget: u64, stats: &Arc<StoreStats>) -> Self {
        Self {
            queue: WriteQueue::new(queue_budget, stats, |stats| &stats.shared),
            calls: Calls::new(tier),
            downloads: Mutex::default(),
            seen: Mutex::default(),
        }
    }

    /// Whether the tier is known to have a block, or that waits to be uploaded.
    pub(super) fn has_or_awaits(&self, key: &Key) -> bool {
        self.condition(key) == Some(Condition::Sound) || self.queue.is_waiting(key)
    }

    fn condition(&self, key: &Key) -> Option<Condition> {
        let seen = lock(&self.seen);
        let sighting = seen.get(key)?;
        let is_stale =
            sighting.condition == Condition::Sound && sighting.when.elapsed() >= REMEMBERED_FOR;
        (!is_stale).then_some(sighting.condition)
    }

    fn remember(&self, key: Key, condition: Condition) {
        let mut seen = lock(&self.seen);
        if seen.len() >= MOST_REMEMBERED {
            // Forgetting a sound block costs one request. A damaged one would not be replaced.
            seen.retain(|_, sighting| sighting.condition == Condition::PerhapsDamaged);
            if seen.len() >= MOST_REMEMBERED / 2 {
                seen.clear();
            }
        }
        seen.insert(key, Sighting { condition, when: Instant::now() });
    }

    /// Stops taking a block to be there.
    fn doubt(&self, key: &Key) {
        if self.condition(key) == Some(Condition::Sound) {
            lock(&self.seen).remove(key);
        }
    }
}
