use std::ops::Range;
use std::sync::Arc;

use burn::tensor::{Device, Tensor};
use kindling_tensor::HostView;

use super::Store;
use super::payload::{self, Payload};
use super::queue::Job;
use crate::key::{self, Link};
use crate::kv::TOKENS;
use crate::planes::Piece;
use crate::{Error, FloatType, Geometry, Identity, Kv, Media, Precision, Prompt};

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

    pub(super) fn insert(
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

    /// How many tokens it has the KV of.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Its keys and values on `device`; `None` if it is empty. A device that lacks the model's
    /// element type gets f32.
    pub fn kv(&self, device: &Device) -> Result<Option<Kv>, Error> {
        (!self.is_empty())
            .then(|| self.layers(0..self.identity.geometry.layers, device))
            .transpose()
    }

    /// Writes one layer over the first tokens of a decoder's own cache, in place if that is not shared.
    ///
    /// `cache` is `[1, kv_heads, capacity, dim]` for that layer alone, or has every layer.
    pub fn restore_layer(&self, layer: usize, cache: &mut Kv) -> Result<(), Error> {
        let (checked, expected) = (cache.checked()?, self.identity.geometry);
        if layer >= expected.layers {
            return Err(Error::NoSuchLayer { layer, layers: expected.layers });
        }
        let (found, device) = (checked.geometry, checked.device);
        let dtype =
            if device.supports_dtype(expected.dtype) { expected.dtype } else { FloatType::F32 };
        let expected = Geometry {
            layers: if found.layers == 1 { 1 } else { expected.layers },
            dtype,
            ..expected
        };
        if found != expected {
            return Err(Error::WrongGeometry { expected, found });
        }
        if checked.tokens < self.len() {
            return Err(Error::CacheTooShort { capacity: checked.tokens, tokens: self.len() });
        }
        if !self.is_empty() {
            let (Kv { keys, values }, at) =
                (self.layers(layer..layer + 1, &device)?, layer.min(found.layers - 1));
            let write = |whole: &mut Tensor<4>, part: Tensor<4>| {
                let [_, heads, tokens, dim] = part.dims();
                whole.inplace(|whole| {
                    whole.slice_assign([at..at + 1, 0..heads, 0..tokens, 0..dim], part)
                });
            };
            write(&mut cache.keys, keys);
            write(&mut cache.values, values);
        }
        Ok(())
    }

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

    fn layers(&self, layers: Range<usize>, device: &Device) -> Result<Kv, Error> {
        let blocks: Vec<_> = self.payloads.iter().map(Arc::as_ref).collect();
        self.store
            .stats()
            .time_to_retrieve
            .time(|| payload::assemble(&blocks, layers, self.len(), device))
    }

    fn release_from(&mut self, block: usize) {
        self.offered = self.offered.min(block);
        if block < self.links.len() {
            let mut state = self.store.shared().lock();
            self.links.drain(block..).for_each(|link| state.catalog.release(link.key));
        }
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

    /// Gives the store the full blocks that it has not had from this sequence, heads first.
    fn offer_full_blocks(&mut self, context: Prompt<'_>) {
        let shared = self.store.shared();
        let new_links = key::links(&self.identity, shared.options.block_size, context, &self.links);
        let known_blocks = self.links.len() + new_links.len();
        let (block_size, precision) = (shared.options.block_size, shared.options.precision);
        for (depth, payload) in
            self.payloads.iter_mut().enumerate().skip(self.links.len()).take(new_links.len())
        {
            let (block, start) =
                (Arc::get_mut(payload).expect("it was just written to"), depth * block_size);
            let has_media = context.has_media_at(start)
                || !context.media_in(start..start + block_size).is_empty();
            if precision != Precision::Lossless && depth + 1 == known_blocks {
                self.unsealed = block.copy(block_size).ok().map(|copy| (depth, Arc::new(copy)));
            }
            block.seal(&self.identity, depth, has_media, precision);
        }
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
