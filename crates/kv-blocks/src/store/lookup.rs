//! Finds a prefix: in RAM, then on disk, then in the shared tier.

use std::sync::Arc;

use rayon::prelude::*;

use super::payload::Payload;
use super::{Sequence, Store};
use crate::key::{self, Link};
use crate::{Identity, Prompt};

impl Store {
    pub(super) fn find(
        &self,
        identity: &Identity,
        prompt: Prompt<'_>,
        most_tokens: usize,
    ) -> Sequence {
        let (stats, block_size) = (self.stats(), self.shared().options.block_size);
        stats.time_to_lookup.time(|| {
            let identity = &*self.own(identity);
            let links = key::links(identity, block_size, prompt, &[]);
            let payloads = self.fetch(identity, prompt.tokens, &links);
            let (blocks, tokens) = (
                payloads.len(),
                prompt.whole_media_within(most_tokens.min(payloads.len() * block_size)),
            );
            stats.record_lookup(prompt, &links, blocks, tokens);
            let mut sequence = Sequence::of_held_blocks(self, identity, prompt, links, payloads);
            sequence.truncate(tokens);
            sequence
        })
    }

    /// The leading blocks of `links` that some tier has, each held for the caller.
    fn fetch(&self, identity: &Identity, tokens: &[u32], links: &[Link]) -> Vec<Arc<Payload>> {
        let (shared, ssd) = (self.shared(), &self.stats().ssd);
        if links.is_empty() {
            return Vec::new();
        }
        let mut state = shared.lock();
        let stamps = state.catalog.request(links);
        let at_hand: Vec<_> = links.iter().map(|link| state.at_hand(&link.key).cloned()).collect();
        links.iter().for_each(|link| state.catalog.hold(link.key));
        drop(state);

        // Each block is at hand, or has a file of some size.
        let source = |(&link, at_hand): (&Link, Option<_>)| {
            at_hand.map(Ok).or_else(|| self.file_size(link).map(Err))
        };
        let sources: Vec<Result<Arc<Payload>, u64>> =
            links.iter().zip(at_hand).map_while(source).collect();
        let blocks = links.iter().zip(tokens.chunks(shared.options.block_size)).zip(&sources);
        let unread: Vec<_> =
            blocks.filter(|(_, source)| source.is_err()).map(|(block, _)| block).collect();
        let read = |&(&link, tokens): &(&Link, _)| {
            shared.disk.as_ref()?.read(shared, link, Some(tokens), identity.geometry).map(Arc::new)
        };
        let mut read =
            if unread.is_empty() { Vec::new() } else { unread.par_iter().map(read).collect() }
                .into_iter();

        let (mut state, mut payloads) = (shared.lock(), Vec::with_capacity(sources.len()));
        for ((&link, stamp), source) in links.iter().zip(stamps.iter().copied()).zip(sources) {
            payloads.push(match source {
                Ok(payload) => {
                    ssd.hot_cache_hits().add(1);
                    payload
                }
                Err(file_size) => {
                    let Some(payload) = read.next().flatten() else { break };
                    ssd.record_load();
                    state.catalog.sound_on_disk(link, file_size);
                    ssd.hot_cache_promotions().add(state.admit(link, stamp, &payload).into());
                    payload
                }
            });
        }
        let local = payloads.len();
        if shared.disk.is_some() {
            ssd.misses().add(u64::from(local < links.len()));
            state.queue.used.extend(links[..local].last());
        }
        if let Some(remote) = shared.remote.as_ref().filter(|_| local < links.len()) {
            drop(state);
            let fetched = remote.fetch(
                shared,
                &links[local..],
                &tokens[local * shared.options.block_size..],
                identity.geometry,
            );
            payloads.extend(fetched.into_iter().map(Arc::new));
            state = shared.lock();
            (local..payloads.len())
                .for_each(|at| _ = state.admit(links[at], stamps[at], &payloads[at]));
        }
        links[payloads.len()..].iter().for_each(|link| state.catalog.release(link.key));
        payloads
    }
}
