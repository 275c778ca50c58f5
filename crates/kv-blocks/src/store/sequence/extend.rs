//! From tensors to a sequence's blocks.

use std::sync::Arc;

use super::Sequence;
use super::input::Input;
use crate::store::payload::Payload;
use crate::store::pins::Pins;
use crate::{Error, Identity, Kv, Media, Precision, Prompt, Store, key, prompt};

impl Sequence {
    /// Adds tokens. `context` is the whole of it, from the first token, and `kv` is for those after
    /// [`Self::len`]. A call that fails changes nothing.
    ///
    /// It checks that `context` starts with the sequence's tokens, which takes time that grows with
    /// them. [`Self::append`] does not.
    pub fn extend<'a>(&mut self, context: impl Into<Prompt<'a>>, kv: &Kv) -> Result<(), Error> {
        let context = context.into();
        if !self.is_start_of(context) {
            return Err(Error::NotAContinuation { tokens: self.len });
        }
        let tokens = &context.tokens[self.len..];
        self.check_placeholders(tokens, context.media)?;
        let input = Input::new(kv, self.identity.geometry, tokens.len())?;
        let media = context.media_in(self.len..context.tokens.len());
        self.add(tokens, media, &input, 0)?;
        self.record_remainder(self.len);
        Ok(())
    }

    /// Adds `tokens`, whose KV is `kv`, at a cost that does not grow with the context. A call that fails
    /// changes nothing. For tokens among which a medium starts, use [`Self::extend`].
    ///
    /// ```
    /// # use {burn::tensor::{Device, Tensor}, kv_blocks::*};
    /// # let side = |tokens| Tensor::ones([4, 2, tokens, 64], &Device::flex());
    /// # let run_model = |tokens: &[u32]| Kv { keys: side(tokens.len()), values: side(tokens.len()) };
    /// # let geometry = run_model(&[0]).geometry()?;
    /// # let model = Model { name: "m".into(), revision: "r".into(), geometry, rotary: Rotary::None, attention: Attention::Full };
    /// # let identity = Identity::new(&model)?;
    /// # let store = Store::with_options(StoreOptions::default())?;
    /// let prompt = [5, 6, 7];
    /// let mut sequence = store.resume(&identity, &prompt);
    /// sequence.extend(&prompt, &run_model(&prompt[sequence.len()..]))?;
    /// for sampled in [8, 9] {
    ///     sequence.append(&[sampled], &run_model(&[sampled]))?;
    /// }
    /// assert_eq!(sequence.len(), 5);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn append(&mut self, tokens: &[u32], kv: &Kv) -> Result<(), Error> {
        self.check_placeholders(tokens, &self.media)?;
        let input = Input::new(kv, self.identity.geometry, tokens.len())?;
        self.add(tokens, &[], &input, 0)?;
        self.record_remainder(self.len);
        Ok(())
    }

    pub(in crate::store) fn insert(
        store: &Store,
        identity: &Identity,
        prompt: Prompt<'_>,
        kv: &Kv,
    ) -> Result<(), Error> {
        if let Some(at) = identity.first_bare_placeholder(0, prompt.tokens, prompt.media) {
            return Err(Error::BarePlaceholder { at });
        }
        let input = Input::new(kv, identity.geometry, prompt.tokens.len())?;
        let shared = store.shared();
        let links = key::links(identity, shared.options.block_size, prompt);
        let payloads: Vec<_> = links.iter().map_while(|link| shared.at_hand(&link.key)).collect();
        let pins = Pins::new(shared, &links[..payloads.len()]);
        let mut sequence = Self::new(store, identity, prompt, pins, payloads, 0);

        let uncached = sequence.len..links.len() * shared.options.block_size;
        let media = prompt.media_in(uncached.clone());
        sequence.add(&prompt.tokens[uncached.clone()], media, &input, uncached.start)?;
        sequence.record_remainder(prompt.tokens.len());
        Ok(())
    }

    fn is_start_of(&self, context: Prompt<'_>) -> bool {
        let Some(start) = context.tokens.get(..self.len) else { return false };
        let mut blocks = start.chunks(self.block_size()).zip(&self.payloads);
        blocks.all(|(tokens, block)| block.tokens.starts_with(tokens))
            && context.media_in(0..self.len) == self.media
    }

    /// Fails if one of the next `tokens` stands for a medium that is not among the context's `media`. Its
    /// KV would be filed as that of any prompt with the same placeholders.
    fn check_placeholders(&self, tokens: &[u32], media: &[Media]) -> Result<(), Error> {
        let first = self.looked_up_media.partition_point(|start| start.position < self.len);
        for start in &self.looked_up_media[first..] {
            let at = start.position;
            let Some(&token) = tokens.get(at - self.len) else { break };
            if token == start.token && !prompt::any_covers(media, at..at + 1) {
                return Err(Error::MissingMedia { at });
            }
        }
        match self.identity.first_bare_placeholder(self.len, tokens, media) {
            Some(at) => Err(Error::BarePlaceholder { at }),
            None => Ok(()),
        }
    }

    /// Takes `tokens` and the `media` that start among them. Their KV starts at token `skipped` of `input`.
    fn add(
        &mut self,
        tokens: &[u32],
        media: &[Media],
        input: &Input,
        skipped: usize,
    ) -> Result<(), Error> {
        let stats = Arc::clone(self.store.stats());
        stats.time_to_store.time(|| {
            if !tokens.is_empty() {
                self.make_room(tokens.len())?;
                self.copy_in(tokens, input, skipped);
                self.media.extend_from_slice(media);
            }
            self.cache_full_blocks();
            Ok(())
        })
    }

    /// Makes the blocks that so many more tokens go to this sequence's own, and lossless.
    fn make_room(&mut self, tokens: usize) -> Result<(), Error> {
        let block_size = self.block_size();
        let depth = self.len / block_size;
        // All that can fail comes first.
        let mut fresh = Vec::new();
        for _ in self.payloads.len()..(self.len + tokens).div_ceil(block_size) {
            fresh.push(Arc::new(Payload::unfilled(self.identity.geometry, block_size)?));
        }
        if let Some(last) = self.payloads.get_mut(depth)
            && Arc::get_mut(last).is_none_or(|last| last.precision != Precision::Lossless)
        {
            let exact = self.exact.as_ref().filter(|exact| exact.depth == depth);
            let source = exact.map_or(&*last, |exact| &exact.payload);
            *last = Arc::new(source.copy(self.len % block_size)?);
            self.store.stats().paged.cow_copies().add(1);
        }
        self.forget_blocks_from(depth);
        self.payloads.extend(fresh);
        Ok(())
    }

    fn copy_in(&mut self, tokens: &[u32], input: &Input, skipped: usize) {
        let block_size = self.block_size();
        let mut copied = 0;
        while copied < tokens.len() {
            let filled = self.len % block_size;
            let end = tokens.len().min(copied + block_size - filled);
            let block =
                Arc::get_mut(&mut self.payloads[self.len / block_size]).expect("room was made");
            block.write(
                filled,
                &tokens[copied..end],
                input.pieces(skipped + copied..skipped + end),
            );
            self.len += end - copied;
            copied = end;
        }
    }

    /// Only a sequence's first addition counts as storing a prompt.
    fn record_remainder(&mut self, prompt_tokens: usize) {
        if !self.has_stored {
            self.has_stored = true;
            self.store.stats().record_remainder(prompt_tokens, self.block_size());
        }
    }
}
