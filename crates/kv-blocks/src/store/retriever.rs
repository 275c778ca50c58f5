use std::sync::Arc;

use burn::tensor::{Device, Tensor};
use foldhash::HashSet;
use kindling_tensor::HostView;

use super::payload::{self, Payload};
use super::recall::Recall;
use super::{Store, layout};
use crate::key::{self, Key, Link};
use crate::retrieval::{Table, fingerprint};
use crate::{Error, Geometry, Identity, Passage, RETRIEVAL_LAYERS, Rope, eng, parallel};

/// Finds one identity's blocks by their keys. Keep it: the first search reads every file's header.
pub struct Retriever {
    store: Store,
    geometry: Geometry,
    rope: Rope,
    scope: Key,
    table: Table<Link>,
    /// All blocks that were looked at, other identities' too, and the tiers' changes by then.
    seen: HashSet<Key>,
    changes: Option<u64>,
}

/// A block that a search found.
#[derive(Clone, Copy)]
pub struct Found {
    /// From -1 to 1, and higher for a nearer block.
    pub score: f32,
    link: Link,
}

impl Store {
    /// A retriever of the blocks that were stored under `identity`, which must be
    /// [`with_retrieval`](Identity::with_retrieval).
    pub fn retriever(&self, identity: &Identity) -> Result<Retriever, Error> {
        let rope = identity
            .retrieval
            .clone()
            .ok_or(Error::BadSetting("store and search blocks under `Identity::with_retrieval`"))?;
        let scope = key::root(&self.own(identity), self.shared().options.block_size);
        Ok(Retriever {
            store: self.clone(),
            geometry: identity.geometry,
            rope,
            scope,
            table: Table::new(),
            seen: HashSet::default(),
            changes: None,
        })
    }
}

impl Retriever {
    /// The `count` blocks nearest to a query, nearest first.
    ///
    /// `keys` are `[layers, kv_heads, tokens, dim]`, of two tokens or more from `position` on. Only the first
    /// [`RETRIEVAL_LAYERS`] are needed.
    pub fn nearest(
        &mut self,
        keys: &Tensor<4>,
        position: usize,
        count: usize,
    ) -> Result<Vec<Found>, Error> {
        let ([layers, kv_heads, tokens, key_dim], expected) = (keys.dims(), self.geometry);
        let (needed, dtype) = (expected.layers.min(RETRIEVAL_LAYERS), keys.dtype().try_into()?);
        let found = Geometry { layers, kv_heads, key_dim, dtype, ..expected };
        if layers < needed || [kv_heads, key_dim] != [expected.kv_heads, expected.key_dim] {
            return Err(Error::WrongGeometry { expected, found });
        } else if tokens < 2 {
            return Err(Error::BadSetting("a query needs the keys of two tokens or more"));
        }
        let mut layer = kindling_tensor::Buffer::for_shape(&[kv_heads, tokens, key_dim], dtype)?;
        HostView::read(&keys.clone().narrow(0, needed - 1, 1))?.copy_to(&[], &mut layer);
        let query = fingerprint(&layer, Geometry { layers: 1, ..found }, position, &self.rope)
            .ok_or(Error::BadSetting("the query's keys hold NaN or infinity"))?;
        self.catch_up();
        Ok(self
            .table
            .nearest(&query, count)
            .into_iter()
            .map(|(&link, score)| Found { score, link })
            .collect())
    }

    /// A block's tokens and its KV; `None` if it has been evicted since, or is damaged.
    pub fn load(
        &self,
        found: Found,
        device: &Device,
    ) -> Result<Option<(Vec<u32>, Passage)>, Error> {
        let shared = self.store.shared();
        let at_hand = shared.at_hand(&found.link.key);
        let block = at_hand.or_else(|| {
            shared.disk.as_ref()?.read(shared, found.link, None, self.geometry).map(Arc::new)
        });
        let passage = |block: Arc<Payload>| {
            let position = block.recall.as_ref().filter(|recall| recall.scope == self.scope)?.depth
                * block.block_size;
            let kv =
                payload::assemble(&[&block], 0..self.geometry.layers, block.block_size, device);
            Some(kv.map(|kv| (block.tokens.clone(), Passage { kv, position })))
        };
        block.and_then(passage).transpose()
    }

    /// Makes the table agree with what the tiers hold.
    fn catch_up(&mut self) {
        let shared = self.store.shared();
        let state = shared.lock();
        let (memory, disk) = (&state.catalog.memory, &state.catalog.disk);
        if self.changes.replace(memory.changes() + disk.changes())
            == Some(memory.changes() + disk.changes())
        {
            return;
        }
        let links: Vec<_> = memory.links().chain(disk.links()).collect();
        drop(state);
        let present: HashSet<_> = links.iter().map(|link| link.key).collect();
        self.table.retain(|link| present.contains(&link.key));
        self.seen.retain(|key| present.contains(key));
        let new: Vec<_> = links.into_iter().filter(|link| self.seen.insert(link.key)).collect();
        // `None` if its file cannot be read now.
        let recall_of = |&link: &Link| {
            let at_hand = shared.at_hand(&link.key).map(|block| block.recall.clone());
            at_hand.or_else(|| {
                let summary =
                    eng::inspect(layout::path_of(&shared.disk.as_ref()?.folder, link)).ok()?;
                Some(Recall::read(&summary.metadata).map(Arc::new))
            })
        };
        for links in new.chunks(4096) {
            for (&link, recall) in links.iter().zip(parallel::map(links.iter(), recall_of)) {
                match recall {
                    Some(Some(recall)) if recall.scope == self.scope => {
                        self.table.push(link, &recall.fingerprint)
                    }
                    Some(_) => {}
                    None => _ = self.seen.remove(&link.key),
                }
            }
        }
    }
}

impl std::fmt::Debug for Retriever {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Retriever").field("blocks", &self.table.len()).finish_non_exhaustive()
    }
}

impl std::fmt::Debug for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Found({}, {})", self.link.key, self.score)
    }
}
