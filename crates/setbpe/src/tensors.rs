//! Tokens and masks as burn tensors.

use burn::tensor::{Bool, Device, Int, Tensor, TensorData};

use crate::{Codec, Episode, Error, Escapes};

/// The tokens of several episodes, each a row, padded at the end.
#[derive(Clone, Debug)]
pub struct TokenBatch {
    /// `[episodes, longest]`. Padding is token 0, so that any embedding takes it.
    pub tokens: Tensor<2, Int>,
    /// The same shape, true where a token is padding.
    pub is_padding: Tensor<2, Bool>,
}

impl TokenBatch {
    /// Pads sequences to the longest of them.
    pub fn new(sequences: &[impl AsRef<[u32]>], device: &Device) -> Self {
        let longest = sequences.iter().map(|tokens| tokens.as_ref().len()).max().unwrap_or(0);
        let places = sequences
            .iter()
            .flat_map(|tokens| (0..longest).map(|place| tokens.as_ref().get(place)));
        let (tokens, is_padding): (Vec<u32>, Vec<bool>) =
            places.map(|token| (token.copied().unwrap_or(0), token.is_none())).unzip();
        let shape = [sequences.len(), longest];
        Self {
            tokens: Tensor::from_data(TensorData::new(tokens, shape), device),
            is_padding: Tensor::from_data(TensorData::new(is_padding, shape), device),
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
    let forbidden: Vec<_> = masks.iter().flatten().map(|is_valid| !is_valid).collect();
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
            [episodes.len(), batch.tokens.dims()[1], self.vocab_size()];
        let mut forbidden = Vec::new();
        for (row, (episode, tokens)) in episodes.iter().zip(&sequences).enumerate() {
            let mut decoder = self.decoder(episode.actions.len() / self.dimensions(), None)?;
            for &token in tokens {
                forbidden
                    .extend(decoder.mask(Escapes::Allowed).into_iter().map(|is_valid| !is_valid));
                decoder.push(token)?;
            }
            forbidden.resize((row + 1) * longest * vocab_size, false);
        }
        Ok((batch, Tensor::from_data(TensorData::new(forbidden, shape), device)))
    }
}
