mod extend;
mod restore;

use std::sync::Arc;

use super::Store;
use super::payload::Payload;
use crate::key::Link;
use crate::{Identity, Media, Prompt};

/// The KV of one context, on the host: a prefix from a [`Store`], and whatever was added to it.
///
/// Its blocks are not evicted while it lives, and each that it fills goes into the store.
pub struct Sequence {
    store: Store,
    identity: Identity,
    len: usize,
    media: Vec<Media>,
    /// The position and first token of each medium in the prompt that was looked up.
    placeholders: Vec<(usize, u32)>,
    /// Enough for `len` tokens. The last may be filled in part, or hold more than they need.
    payloads: Vec<Arc<Payload>>,
    /// Those of the leading payloads that are full blocks. Each is held in the store.
    links: Vec<Link>,
    /// How many of those the store has been offered.
    offered: usize,
    has_stored: bool,
    /// The last block that it quantised, as it was before. Drafts that are rejected again and again would
    /// otherwise have it quantised again and again.
    unsealed: Option<(usize, Arc<Payload>)>,
}

impl Sequence {
    /// The start of `prompt` that `payloads` cover. The store holds their links already.
    pub(super) fn of_held_blocks(
        store: &Store,
        identity: &Identity,
        prompt: Prompt<'_>,
        mut links: Vec<Link>,
        payloads: Vec<Arc<Payload>>,
    ) -> Self {
        links.truncate(payloads.len());
        let len = payloads.len() * store.shared().options.block_size;
        let media = prompt.media_in(0..len).into();
        let placeholders = prompt
            .media
            .iter()
            .map(|media| (media.tokens.start, prompt.tokens[media.tokens.start]))
            .collect();
        Self {
            store: store.clone(),
            identity: identity.clone(),
            len,
            media,
            placeholders,
            payloads,
            links,
            offered: 0,
            has_stored: false,
            unsealed: None,
        }
    }

    /// How many tokens it has the KV of.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Keeps at most the first `len` tokens, as when drafted ones are rejected.
    pub fn truncate(&mut self, len: usize) {
        let blocks = len.div_ceil(self.block_size());
        self.len = self.len.min(len);
        self.media.retain(|media| media.tokens.start < len);
        self.payloads.truncate(blocks);
        self.unsealed.take_if(|(depth, _)| *depth >= blocks);
        self.release_from(blocks);
    }

    /// A second sequence that shares this one's blocks. Whichever adds to a shared last block
    /// first copies it.
    #[must_use]
    pub fn fork(&self) -> Self {
        let mut state = self.store.shared().lock();
        self.links.iter().for_each(|link| state.catalog.hold(link.key));
        drop(state);
        Self {
            store: self.store.clone(),
            identity: self.identity.clone(),

            media: self.media.clone(),
            placeholders: self.placeholders.clone(),
            payloads: self.payloads.clone(),
            links: self.links.clone(),
            unsealed: self.unsealed.clone(),
            ..*self
        }
    }

    fn block_size(&self) -> usize {
        self.store.shared().options.block_size
    }

    fn release_from(&mut self, block: usize) {
        self.offered = self.offered.min(block);
        if block < self.links.len() {
            let mut state = self.store.shared().lock();
            self.links.drain(block..).for_each(|link| state.catalog.release(link.key));
        }
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        self.release_from(0);
    }
}

impl std::fmt::Debug for Sequence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sequence").field("len", &self.len()).finish_non_exhaustive()
    }
}
