//! Finds a prefix: in RAM, then on disk, then in the shared tier.

use std::sync::Arc;

use super::job::Chain;
use super::payload::Payload;
use super::pins::Pins;
use super::state::Shared;
use super::{Sequence, Store, layout};
use crate::eviction::Stamp;
use crate::key::{self, Link};
use crate::{Identity, Prompt, lock, parallel};

impl Store {
    pub(super) fn find(
        &self,
        identity: &Identity,
        prompt: Prompt<'_>,
        most_tokens: usize,
    ) -> Sequence {
        let shared = self.shared();
        let block_size = shared.options.block_size;
        shared.stats.time_to_lookup.time(|| {
            let identity = &*self.own(identity);
            let links = key::links(identity, block_size, prompt);
            let mut pins = Pins::new(shared, &links);
            let payloads = fetch(shared, identity, prompt.tokens, &links);
            pins.truncate(payloads.len());

            let tokens = prompt.whole_media_within(most_tokens.min(payloads.len() * block_size));
            shared.stats.record_lookup(prompt, &links, payloads.len(), tokens);
            let given = shared.blocks_in_every_tier(pins.links());
            let mut sequence = Sequence::new(self, identity, prompt, pins, payloads, given);
            sequence.truncate(tokens);
            sequence
        })
    }
}

/// The leading blocks of `links` that some tier has.
fn fetch(
    shared: &Shared,
    identity: &Identity,
    tokens: &[u32],
    links: &[Link],
) -> Vec<Arc<Payload>> {
    if links.is_empty() {
        return Vec::new();
    }
    let stamps = shared.lock().catalog.request(links);
    let lookup = Lookup { shared, identity, tokens, links, stamps };
    let mut payloads = lookup.read_local(find_local(shared, links));
    if let Some(disk) = &shared.disk {
        shared.stats.ssd.misses().add(u64::from(payloads.len() < links.len()));
        lock(&disk.used).extend(links[..payloads.len()].last());
    }
    if payloads.len() < links.len() {
        lookup.add_remote(&mut payloads);
    }
    payloads
}

struct Lookup<'a> {
    shared: &'a Shared,
    identity: &'a Identity,
    tokens: &'a [u32],
    links: &'a [Link],
    stamps: Vec<Stamp>,
}

/// Where this machine has a block.
pub(super) enum Local {
    AtHand(Arc<Payload>),
    OnDisk { bytes: u64 },
}

/// Where the leading `links` are, up to the first that this machine lacks. It reads no block.
pub(super) fn find_local(shared: &Shared, links: &[Link]) -> Vec<Local> {
    let state = shared.lock();
    let in_memory: Vec<_> =
        links.iter().map(|link| state.catalog.memory.get(&link.key).cloned()).collect();
    drop(state);
    let locate = |(&link, in_memory): (&Link, Option<Arc<Payload>>)| {
        if let Some(payload) = in_memory.or_else(|| shared.queued(&link.key)) {
            return Some(Local::AtHand(payload));
        }
        let bytes = layout::size_of(&shared.disk.as_ref()?.folder, link)?;
        Some(Local::OnDisk { bytes })
    };
    links.iter().zip(in_memory).map_while(locate).collect()
}

impl Lookup<'_> {
    /// The blocks up to the first whose file is not sound. Those that were read go into RAM.
    fn read_local(&self, found: Vec<Local>) -> Vec<Arc<Payload>> {
        let is_on_disk = |&depth: &usize| matches!(found[depth], Local::OnDisk { .. });
        let on_disk: Vec<usize> = (0..found.len()).filter(is_on_disk).collect();
        let mut files =
            parallel::map(on_disk.into_iter(), |depth| self.read_file(depth)).into_iter();

        let stats = &self.shared.stats.ssd;
        let mut payloads = Vec::with_capacity(found.len());
        let mut state = self.shared.lock();
        for (depth, local) in found.into_iter().enumerate() {
            match local {
                Local::AtHand(payload) => {
                    stats.hot_cache_hits().add(1);
                    payloads.push(payload);
                }
                Local::OnDisk { bytes } => {
                    let Some(payload) = files.next().flatten() else { break };
                    stats.record_load();
                    state.catalog.sound_on_disk(self.links[depth], bytes);
                    let is_admitted = state.admit(self.links[depth], self.stamps[depth], &payload);
                    stats.hot_cache_promotions().add(is_admitted.into());
                    payloads.push(payload);
                }
            }
        }
        payloads
    }

    fn read_file(&self, depth: usize) -> Option<Arc<Payload>> {
        let block_size = self.shared.options.block_size;
        let tokens = &self.tokens[depth * block_size..][..block_size];
        let disk = self.shared.disk.as_ref()?;
        disk.read(self.shared, self.links[depth], Some(tokens), self.identity.geometry)
            .map(Arc::new)
    }

    /// Adds the blocks after `payloads` that the shared tier has, and keeps them in RAM and on disk.
    fn add_remote(&self, payloads: &mut Vec<Arc<Payload>>) {
        let Self { shared, identity, links, .. } = *self;
        let Some(remote) = &shared.remote else { return };
        let local = payloads.len();
        let kind = shared.block_kind(identity.geometry);
        let fetched =
            remote.fetch(shared, &links[local..], &self.tokens[local * kind.block_size..], kind);
        if fetched.payloads.is_empty() {
            return;
        }
        let mut state = shared.lock();
        for (depth, payload) in (local..).zip(&fetched.payloads) {
            state.admit(links[depth], self.stamps[depth], payload);
            payloads.push(Arc::clone(payload));
        }
        drop(state);
        if let Some(disk) = &shared.disk {
            let chain = Chain { identity, links: &links[..payloads.len()], payloads };
            disk.queue.push_copies((local..payloads.len()).map(|depth| chain.job(depth)));
        }
    }
}
