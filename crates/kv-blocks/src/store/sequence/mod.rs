mod cache;
mod extend;
mod input;
mod restore;

use std::sync::Arc;

use super::Store;
use super::payload::Payload;
use super::pins::Pins;
use super::writer::Prefix;
use crate::{Identity, Media, Prompt, prompt};

/// The KV of one context, on the host: a prefix from a [`Store`], and whatever was added to it.
///
/// Its blocks are not evicted while it lives, and each that it fills goes into the store. A block with NaN
/// or infinity does not, nor do those after it; the sequence itself still gives them back.
pub struct Sequence {
    store: Store,
    identity: Identity,
    len: usize,
    media: Vec<Media>,
    /// Where each medium starts in the prompt that was looked up.
    looked_up_media: Vec<MediumStart>,
    /// Enough for `len` tokens. The last may be filled in part, or hold more than they need.
    payloads: Vec<Arc<Payload>>,
    /// Those of the leading payloads that are full blocks which the store may keep.
    pins: Pins,
    /// How many of those every tier has been given.
    given: usize,
    prefix: Prefix,
    /// Whether the block after the pinned ones is full but not finite, so that no more are cached.
    is_blocked: bool,
    has_stored: bool,
    /// The last block that it quantised, as it was before. Rejected drafts cut back into that one, which
    /// can then be quantised anew.
    exact: Option<ExactBlock>,
}

#[derive(Clone, Copy)]
struct MediumStart {
    position: usize,
    token: u32,
}

#[derive(Clone)]
struct ExactBlock {
    depth: usize,
    payload: Arc<Payload>,
}

impl Sequence {
    /// The start of `prompt` that `payloads` cover, with a pin for each. Every tier has the first `given`.
    pub(super) fn new(
        store: &Store,
        identity: &Identity,
        prompt: Prompt<'_>,
        pins: Pins,
        payloads: Vec<Arc<Payload>>,
        given: usize,
    ) -> Self {
        let len = payloads.len() * store.shared().options.block_size;
        let start_of = |medium: &Media| {
            let position = medium.tokens.start;
            MediumStart { position, token: prompt.tokens[position] }
        };
        Self {
            store: store.clone(),
            identity: identity.clone(),
            len,
            media: prompt.media_in(0..len).into(),
            looked_up_media: prompt.media.iter().map(start_of).collect(),
            payloads,
            pins,
            given,
            prefix: Prefix::Unchecked,
            is_blocked: false,
            has_stored: false,
            exact: None,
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
        self.media.truncate(prompt::starting_in(&self.media, 0..len).len());
        self.payloads.truncate(blocks);
        self.forget_blocks_from(blocks);
    }

    /// A second sequence that shares this one's blocks. Whichever adds to a shared last block
    /// first copies it.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self {
            store: self.store.clone(),
            identity: self.identity.clone(),
            media: self.media.clone(),
            looked_up_media: self.looked_up_media.clone(),
            payloads: self.payloads.clone(),
            pins: self.pins.clone(),
            exact: self.exact.clone(),
            ..*self
        }
    }

    fn block_size(&self) -> usize {
        self.store.shared().options.block_size
    }

    /// Forgets what was known of the blocks from `depth` on, which are gone or about to change.
    fn forget_blocks_from(&mut self, depth: usize) {
        if depth <= self.pins.len() {
            self.is_blocked = false;
        }
        self.pins.truncate(depth);
        self.given = self.given.min(depth);
        self.exact.take_if(|exact| exact.depth >= depth);
    }
}

impl std::fmt::Debug for Sequence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sequence").field("len", &self.len()).finish_non_exhaustive()
    }
}
