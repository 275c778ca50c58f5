//! The blocks in one tier, as a forest of prefixes. Only leaves are evicted.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Stamp;
use super::class::Class;
use super::history::History;
use crate::key::{Key, Link};

/// A block's last use. `tick` orders the uses within a tier, and is the same for no two blocks.
#[derive(Clone, Copy)]
struct Use {
    stamp: Stamp,
    tick: u64,
}

struct Node<T> {
    parent: Option<Key>,
    children: u32,
    bytes: u64,
    last_use: Use,
    value: T,
}

/// By class, and then oldest first.
#[derive(Default)]
struct Leaves(BTreeMap<Class, BTreeMap<u64, (Stamp, Key)>>);

impl Leaves {
    fn insert(&mut self, Use { stamp, tick }: Use, key: Key) {
        self.0.entry(stamp.class).or_default().insert(tick, (stamp, key));
    }

    fn remove(&mut self, Use { stamp, tick }: Use) {
        self.0.entry(stamp.class).or_default().remove(&tick);
    }
}

pub(crate) struct Index<T> {
    nodes: HashMap<Key, Node<T>>,
    /// The number of children of blocks that are missing: damaged, or deleted by another process.
    orphans: HashMap<Key, u32>,
    leaves: Leaves,
    bytes: u64,
    ticks: u64,
    changes: u64,
}

impl<T> Index<T> {
    pub(super) fn new() -> Self {
        Self {
            nodes: HashMap::default(),
            orphans: HashMap::default(),
            leaves: Leaves::default(),
            bytes: 0,
            ticks: 0,
            changes: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = Key> {
        self.nodes.keys().copied()
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = Link> {
        self.nodes.iter().map(|(&key, node)| Link { key, parent: node.parent })
    }

    /// It grows whenever a block comes or goes.
    pub(crate) fn changes(&self) -> u64 {
        self.changes
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&T> {
        self.nodes.get(key).map(|node| &node.value)
    }

    pub(super) fn set(&mut self, key: &Key, value: T) {
        if let Some(node) = self.nodes.get_mut(key) {
            node.value = value;
        }
    }

    /// Notes a use of a prompt's blocks. Only the last that is here is marked: the others cannot be
    /// evicted before it, and catch up when it goes.
    pub(super) fn touch(&mut self, links: &[Link], stamps: &[Stamp]) {
        for (link, &stamp) in links.iter().zip(stamps).rev() {
            let Some(node) = self.nodes.get_mut(&link.key) else { continue };
            self.ticks += 1;
            let earlier = std::mem::replace(&mut node.last_use, Use { stamp, tick: self.ticks });
            if node.children == 0 {
                self.leaves.remove(earlier);
                self.leaves.insert(node.last_use, link.key);
            }
            return;
        }
    }

    /// Adds a block as just used. One that is here already only has its size corrected.
    pub(super) fn insert(
        &mut self,
        Link { key, parent }: Link,
        bytes: u64,
        stamp: Stamp,
        value: T,
    ) {
        self.bytes += bytes;
        if let Some(node) = self.nodes.get_mut(&key) {
            return self.bytes -= std::mem::replace(&mut node.bytes, bytes);
        }
        self.changes += 1;
        match parent.map(|parent| (parent, self.nodes.get_mut(&parent))) {
            Some((_, Some(node))) => {
                node.children += 1;
                self.leaves.remove(node.last_use);
            }
            Some((missing, None)) => *self.orphans.entry(missing).or_default() += 1,
            None => {}
        }
        self.ticks += 1;
        let (children, last_use) =
            (self.orphans.remove(&key).unwrap_or(0), Use { stamp, tick: self.ticks });
        if children == 0 {
            self.leaves.insert(last_use, key);
        }
        self.nodes.insert(key, Node { parent, children, bytes, last_use, value });
    }

    /// `history` brings the parent's stamp up to date.
    pub(super) fn remove(&mut self, key: &Key, history: &History) -> Option<T> {
        let node = self.nodes.remove(key)?;
        self.bytes -= node.bytes;
        self.changes += 1;
        if node.children == 0 {
            self.leaves.remove(node.last_use);
        } else {
            self.orphans.insert(*key, node.children);
        }
        let Some(parent) = node.parent else { return Some(node.value) };
        if let Some(heir) = self.nodes.get_mut(&parent) {
            heir.children -= 1;
            // A block was in use whenever its child was.
            if node.children == 0 {
                heir.last_use.tick = heir.last_use.tick.max(node.last_use.tick);
            }
            if heir.children == 0 {
                heir.last_use.stamp = history.stamp_of(&parent).unwrap_or(heir.last_use.stamp);
                self.leaves.insert(heir.last_use, parent);
            }
        } else if let Some(siblings) = self.orphans.remove(&parent).filter(|&children| children > 1)
        {
            self.orphans.insert(parent, siblings - 1);
        }
        Some(node.value)
    }

    /// The leaf that is least worth keeping, of those not in use; of equals, the oldest.
    ///
    /// Within a class, worth rises and then falls with age, so the least is at one end.
    pub(super) fn victim(
        &self,
        worth: impl Fn(Stamp) -> f32,
        is_in_use: impl Fn(&Key) -> bool,
    ) -> Option<Link> {
        let ends = self.leaves.0.values().flat_map(|leaves| {
            let mut free = leaves.iter().filter(|(_, (_, key))| !is_in_use(key));
            [free.next(), free.next_back()].into_iter().flatten()
        });
        let scored = ends.map(|(tick, (stamp, key))| (worth(*stamp), tick, key));
        let (_, _, key) = scored.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)))?;
        Some(Link { key: *key, parent: self.nodes[key].parent })
    }
}
