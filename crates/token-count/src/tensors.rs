//! A batch of texts as burn tensors.

use burn::tensor::{Bool, Device, Int, Tensor, TensorData};

use crate::{Error, TokenCounter};

/// How [`TokenCounter::batch`] frames and pads texts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BatchOptions {
    /// Default 0, which any embedding takes.
    pub pad_id: u32,
    /// Pad before the text, as generation needs. Default false.
    pub pad_left: bool,
    /// Add what the tokenizer puts around a text, such as BERT's `[CLS]`. Default false, as in counts.
    pub special_tokens: bool,
}

/// Texts as rows of one length. None is cut short.
#[derive(Clone, Debug)]
pub struct TokenBatch {
    /// `[texts, longest]`.
    pub ids: Tensor<2, Int>,
    /// The same shape: true at a token, false at padding. burn's `mask_pad` is its `bool_not()`.
    pub attention_mask: Tensor<2, Bool>,
}

impl TokenCounter {
    /// The padded ids of `texts` and their attention mask, on `device`.
    pub fn batch(
        &self,
        texts: &[impl AsRef<str> + Sync],
        options: BatchOptions,
        device: &Device,
    ) -> Result<TokenBatch, Error> {
        let mut rows = self.encode_batch(texts)?;
        if options.special_tokens {
            let template = self.tokenizer.get_post_processor().single();
            for row in &mut rows {
                row.splice(..0, template.prefix.iter().map(|(token, _)| token.id()));
                row.extend(template.suffix.iter().map(|(token, _)| token.id()));
            }
        }
        let shape @ [_, longest] = [rows.len(), rows.iter().map(Vec::len).max().unwrap_or(0)];
        kindling_tensor::check_fits(device, &shape, device.settings().int_dtype)?;
        let (mut ids, mut mask) =
            (vec![options.pad_id; rows.len() * longest], vec![false; rows.len() * longest]);
        for (number, row) in rows.iter().enumerate() {
            let start = number * longest + if options.pad_left { longest - row.len() } else { 0 };
            ids[start..][..row.len()].copy_from_slice(row);
            mask[start..][..row.len()].fill(true);
        }
        Ok(TokenBatch {
            ids: Tensor::from_data(TensorData::new(ids, shape), device),
            attention_mask: Tensor::from_data(TensorData::new(mask, shape), device),
        })
    }
}
