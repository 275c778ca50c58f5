//! From tensors to a sequence's blocks, and those into the store.

use std::ops::Range;
use std::sync::Arc;

use kindling_tensor::HostView;
use rayon::prelude::*;

use super::Sequence;
use crate::kv::TOKENS;
use crate::planes::Piece;
use crate::store::payload::Payload;
use crate::store::queue::Job;
use crate::{Error, Identity, Kv, Precision, Prompt, Store, key};

impl Sequence {
    /// Adds tokens. `context` is the whole of it, from the first token, and `kv` is for those after
    /// [`Self::len`]. A call that fails changes nothing.
    pub fn extend<'a>(&mut self, context: impl Into<Prompt<'a>>, kv: &Kv) -> Result<(), Error> {
        let (context, len) = (context.into(), self.len());
        let has_our_tokens = |start: &[u32]| {
            start
                .chunks(self.block_size())
                .zip(&self.payloads)
                .all(|(tokens, block)| block.tokens.starts_with(tokens))
        };
        if !context.tokens.get(..len).is_some_and(has_our_tokens)
            || context.media_in(0..len) != self.media
        {
            return Err(Error::NotAContinuation { tokens: len });
        }
        // Its KV would be filed as that of any prompt with the same placeholders.
        let is_bare = |&&(at, token): &&(usize, u32)| {
            context.tokens.get(at) == Some(&token) && !context.has_media_at(at)
        };
        if let Some(&(at, _)) = self.placeholders.iter().find(is_bare) {
            return Err(Error::MissingMedia { at });
        }
        let views = views_of(&self.identity, kv, context.tokens.len() - len)?;
        self.add(context, &views, context.tokens.len())
    }

    pub(in crate::store) fn insert(
        store: &Store,
        identity: &Identity,
        prompt: Prompt<'_>,
        kv: &Kv,
    ) -> Result<(), Error> {
        let (shared, len) = (store.shared(), prompt.tokens.len());
        let views = views_of(identity, kv, len)?;
        let links = key::links(identity, shared.options.block_size, prompt, &[]);
        let mut state = shared.lock();
        let payloads: Vec<_> =
            links.iter().map_while(|link| state.at_hand(&link.key).cloned()).collect();
        links[..payloads.len()].iter().for_each(|link| state.catalog.hold(link.key));
        drop(state);
        let end = links.len() * shared.options.block_size;
        Self::of_held_blocks(store, identity, prompt, links, payloads).add(prompt, &views, end)
    }

    /// Takes the tokens of `context` up to `end`. `views` end where `context` does.
    fn add(
        &mut self,
        context: Prompt<'_>,
        views: &[HostView<4>; 2],
        end: usize,
    ) -> Result<(), Error> {
        let stats = Arc::clone(self.store.stats());
        stats.time_to_store.time(|| {
            let (start, block_size) = (self.len(), self.block_size());
            if end > start {
                self.copy_in(context.tokens, views, start..end)?;
                self.len = end;
                self.media.extend_from_slice(context.media_in(start..end));
            }
            if !std::mem::replace(&mut self.has_stored, true) {
                stats.record_remainder(context.tokens.len(), block_size);
            }
            if self.offered < end / block_size {
                self.offer_full_blocks(context);
            }
            Ok(())
        })
    }

    /// Copies in some `tokens` of `context`, with their KV from views that end where it does.
    fn copy_in(
        &mut self,
        context: &[u32],
        views: &[HostView<4>; 2],
        tokens: Range<usize>,
    ) -> Result<(), Error> {
        let first_in_views = context.len() - views[0].shape()[TOKENS];
        let (block_size, geometry) = (self.block_size(), self.identity.geometry);
        let (first_block, filled) = (tokens.start / block_size, tokens.start % block_size);
        // All that can fail comes first.
        let unfilled = || Payload::unfilled(geometry, block_size);
        let fresh = (self.payloads.len()..tokens.end.div_ceil(block_size))
            .map(|_| unfilled().map(Arc::new));
        let fresh = fresh.collect::<Result<Vec<_>, _>>()?;
        if let Some(last) = self.payloads.get_mut(first_block)
            && Arc::get_mut(last).is_none_or(|last| last.precision != Precision::Lossless)
        {
            let exact = self.unsealed.as_ref().filter(|(depth, _)| *depth == first_block);
            *last = Arc::new(exact.map_or(&*last, |(_, exact)| exact).copy(filled)?);
            self.store.stats().paged.cow_copies().add(1);
        }
        self.release_from(first_block);
        self.unsealed.take_if(|(depth, _)| *depth >= first_block);
        self.payloads.extend(fresh);

        for (block, payload) in self.payloads.iter_mut().enumerate().skip(first_block) {
            let (from, to) =
                (tokens.start.max(block * block_size), tokens.end.min((block + 1) * block_size));
            let pieces = views
                .each_ref()
                .map(|view| Piece::of_view(view, from - first_in_views..to - first_in_views));
            Arc::get_mut(payload).expect("new, or just made our own").write(
                from % block_size,
                &context[from..to],
                pieces,
            );
        }
        Ok(())
    }

    /// Fingerprints and quantises blocks that were just filled, if the store does either.
    fn seal(&mut self, context: Prompt<'_>, blocks: Range<usize>) {
        let (block_size, precision) = (self.block_size(), self.store.shared().options.precision);
        if precision != Precision::Lossless {
            if let Some(last) = blocks.clone().next_back() {
                let exact = self.payloads[last].copy(block_size);
                self.unsealed = exact.ok().map(|exact| (last, Arc::new(exact)));
            }
        } else if self.identity.retrieval.is_none() {
            return;
        }
        self.payloads[blocks.clone()].par_iter_mut().zip(blocks).for_each(|(payload, depth)| {
            let start = depth * block_size;
            let has_media = context.has_media_at(start)
                || !context.media_in(start..start + block_size).is_empty();
            let block = Arc::get_mut(payload).expect("it was just written to");
            block.seal(&self.identity, depth, has_media, precision);
        });
    }

    /// Gives the store the full blocks that it has not had from this sequence, heads first.
    fn offer_full_blocks(&mut self, context: Prompt<'_>) {
        let new_links = key::links(&self.identity, self.block_size(), context, &self.links);
        self.seal(context, self.links.len()..self.links.len() + new_links.len());
        let shared = self.store.shared();
        let mut state = shared.lock();
        new_links.iter().for_each(|link| state.catalog.hold(link.key));
        self.links.extend(new_links);
        let (stamps, mut duplicates) = (state.catalog.offer(&self.links), Vec::new());
        for ((link, stamp), payload) in
            self.links.iter().zip(stamps).zip(&mut self.payloads).skip(self.offered)
        {
            duplicates.extend(
                state
                    .at_hand(&link.key)
                    .map(|stored| std::mem::replace(payload, Arc::clone(stored))),
            );
            state.admit(*link, stamp, payload);
        }
        drop((state, duplicates));

        let jobs =
            self.links.iter().zip(&self.payloads).enumerate().map(|(depth, (&link, payload))| {
                Job {
                    link,
                    depth,
                    model_name: Arc::clone(&self.identity.name),
                    payload: Arc::clone(payload),
                }
            });
        // From the first, which a failure or another process may have cost its file.
        shared
            .remote
            .iter()
            .for_each(|remote| jobs.clone().for_each(|job| remote.enqueue(shared, job)));
        shared.disk.iter().for_each(|disk| jobs.clone().for_each(|job| disk.enqueue(shared, job)));
        self.offered = self.links.len();
    }
}

/// `kv` on the host, if it is the model's, and of so many tokens.
fn views_of(identity: &Identity, kv: &Kv, tokens: usize) -> Result<[HostView<4>; 2], Error> {
    let checked = kv.checked()?;
    if checked.geometry != identity.geometry {
        return Err(Error::WrongGeometry { expected: identity.geometry, found: checked.geometry });
    }
    if checked.tokens != tokens {
        return Err(Error::WrongTokenCount { expected: tokens, found: checked.tokens });
    }
    Ok([HostView::read(&kv.keys)?, HostView::read(&kv.values)?])
}
