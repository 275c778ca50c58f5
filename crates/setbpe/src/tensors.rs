//! Tokens and masks as burn tensors.

use burn::tensor::{Bool, Device, Int, Tensor, TensorData};
use kindling_tensor::check_fits;
use rayon::prelude::*;

use crate::{Codec, Episode, Error, Escapes};

/// The tokens of several episodes, each a row, padded at the end.
#[derive(Clone, Debug)]
pub struct TokenBatch {
    /// `[episodes, longest]`. Padding is token 0, so that any embedding takes it.
    pub ids: Tensor<2, Int>,
    /// The same shape: true at a token, false at padding. burn's `mask_pad` is its `bool_not()`.
    pub attention_mask: Tensor<2, Bool>,
}

impl TokenBatch {
    /// Pads sequences to the longest of them.
    pub fn new(sequences: &[impl AsRef<[u32]>], device: &Device) -> Self {
        let longest = sequences.iter().map(|tokens| tokens.as_ref().len()).max().unwrap_or(0);
        let places = sequences
            .iter()
            .flat_map(|tokens| (0..longest).map(|place| tokens.as_ref().get(place)));
        let (tokens, attention_mask): (Vec<u32>, Vec<bool>) =
            places.map(|token| (token.copied().unwrap_or(0), token.is_some())).unzip();
        let shape = [sequences.len(), longest];
        Self {
            ids: Tensor::from_data(TensorData::new(tokens, shape), device),
            attention_mask: Tensor::from_data(TensorData::new(attention_mask, shape), device),
        }
    }
}

/// `[decoders, vocab_size]`, true for tokens that may not come next: for
/// `logits.mask_fill(forbidden, f32::NEG_INFINITY)`. A finished decoder admits token 0 alone, the
/// padding, so that its softmax is still a number.
pub fn forbidden_next(
    decoders: &[crate::Decoder<'_>],
    escapes: Escapes,
    device: &Device,
) -> Result<Tensor<2, Bool>, Error> {
    let mask = |decoder: &crate::Decoder<'_>| {
        let mut mask = decoder.mask(escapes);
        mask[0] |= decoder.is_done();
        mask
    };
    let masks: Vec<_> = decoders.iter().map(mask).collect();
    let vocab_size = masks.first().map_or(0, Vec::len);
    if masks.iter().any(|mask| mask.len() != vocab_size) {
        return Err(Error::BadSetting("the decoders' codecs differ in vocabulary size".into()));
    }
    check_fits(device, &[decoders.len(), vocab_size], device.settings().bool_dtype)?;
    let forbidden: Vec<_> = masks.concat().into_iter().map(|is_valid| !is_valid).collect();
    Ok(Tensor::from_data(TensorData::new(forbidden, [decoders.len(), vocab_size]), device))
}

impl Codec {
    /// The episodes' tokens, and `[episodes, longest, vocab_size]` that is true for those that could
    /// not have come at each place, for a masked loss. Nothing is forbidden at padding.
    pub fn training_batch(
        &self,
        episodes: &[Episode<'_>],
        device: &Device,
    ) -> Result<(TokenBatch, Tensor<3, Bool>), Error> {
        let sequences = self.encode_each(episodes).collect::<Result<Vec<_>, _>>()?;
        let batch = TokenBatch::new(&sequences, device);
        let shape @ [_, longest, vocab_size] =
            [episodes.len(), batch.ids.dims()[1], self.vocab_size()];
        check_fits(device, &shape, device.settings().bool_dtype)?;
        let mut forbidden = vec![false; shape.iter().product()];
        let rows =
            forbidden.par_chunks_mut((longest * vocab_size).max(1)).zip(episodes).zip(&sequences);
        rows.try_for_each(|((row, episode), tokens)| {
            let mut decoder = self.decoder(episode.actions.len() / self.dimensions(), None)?;
            row.chunks_mut(vocab_size).zip(tokens).try_for_each(|(place, &token)| {
                let mask = decoder.mask(Escapes::Allowed);
                place
                    .iter_mut()
                    .zip(mask)
                    .for_each(|(is_forbidden, is_valid)| *is_forbidden = !is_valid);
                decoder.push(token).map(drop)
            })
        })?;
        Ok((batch, Tensor::from_data(TensorData::new(forbidden, shape), device)))
    }
}
