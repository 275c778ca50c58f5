//! From a sequence's full blocks into the store. The work follows the new blocks, not the context.

use std::ops::Range;
use std::sync::Arc;

use super::{ExactBlock, Sequence};
use crate::store::job::Chain;
use crate::store::writer::Prefix;
use crate::{Precision, key, parallel, prompt};

impl Sequence {
    /// Gives the store the full blocks that it has not had from this sequence, heads first.
    pub(super) fn cache_full_blocks(&mut self) {
        let filled = self.newly_cacheable();
        self.seal(filled.clone());
        self.pin(filled);
        if self.given < self.pins.len() {
            self.give_to_memory();
            self.give_to_other_tiers();
            self.given = self.pins.len();
            self.prefix = Prefix::Checked;
        }
    }

    /// The blocks that have just been filled, up to the first that is not finite. That one stays the
    /// sequence's own, and so do all after it, which were computed from it.
    fn newly_cacheable(&mut self) -> Range<usize> {
        let first = self.pins.len();
        if self.is_blocked {
            return first..first;
        }
        for depth in first..self.len / self.block_size() {
            if !self.payloads[depth].is_finite() {
                self.is_blocked = true;
                self.store.stats().non_finite_blocks.add(1);
                return first..depth;
            }
        }
        first..first.max(self.len / self.block_size())
    }

    /// Fingerprints and quantises blocks, if the store does either.
    fn seal(&mut self, blocks: Range<usize>) {
        let block_size = self.block_size();
        let precision = self.store.shared().options.precision;
        let is_lossless = precision == Precision::Lossless;
        if blocks.is_empty() || (is_lossless && self.identity.retrieval.is_none()) {
            return;
        }
        if !is_lossless {
            let depth = blocks.end - 1;
            let copy = self.payloads[depth].copy(block_size).ok();
            self.exact = copy.map(|copy| ExactBlock { depth, payload: Arc::new(copy) });
        }
        let payloads = self.payloads[blocks.clone()].iter_mut();
        parallel::for_each(payloads.zip(blocks), |(payload, depth)| {
            let has_media =
                prompt::any_covers(&self.media, depth * block_size..(depth + 1) * block_size);
            let block = Arc::get_mut(payload).expect("it was just written to");
            block.seal(&self.identity, depth, has_media, precision);
        });
    }

    fn pin(&mut self, blocks: Range<usize>) {
        let block_size = self.block_size();
        for depth in blocks {
            let parent = self.pins.links().last().map(|link| link.key);
            let media =
                prompt::starting_in(&self.media, depth * block_size..(depth + 1) * block_size);
            let link = key::link(&self.identity, parent, &self.payloads[depth].tokens, media);
            self.pins.extend(&[link]);
        }
    }

    fn give_to_memory(&mut self) {
        let shared = self.store.shared();
        let links = self.pins.links();
        for (link, own) in links.iter().zip(&mut self.payloads).skip(self.given) {
            // Two runs of a model may differ in their last bits, and a sequence gives back its own.
            if let Some(stored) = shared.at_hand(&link.key)
                && !Arc::ptr_eq(own, &stored)
                && own.has_same_numbers(&stored)
            {
                *own = stored;
            }
        }
        // The policy takes new blocks to be like the one before them.
        let first = self.given.saturating_sub(1);
        let mut state = shared.lock();
        let stamps = state.catalog.offer(&links[first..]);
        for depth in self.given..links.len() {
            state.admit(links[depth], stamps[depth - first], &self.payloads[depth]);
        }
    }

    fn give_to_other_tiers(&self) {
        let shared = self.store.shared();
        let chain =
            Chain { identity: &self.identity, links: self.pins.links(), payloads: &self.payloads };
        // Uploads first, as the disk may have this thread wait.
        if let Some(remote) = &shared.remote {
            remote.give(chain, self.given);
        }
        if let Some(disk) = &shared.disk {
            disk.give(shared, chain, self.given, self.prefix);
        }
    }
}
