use crate::Error;

/// The KV cache of a model whose every layer attends to every token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KvGeometry {
    /// `num_hidden_layers` in the model's `config.json`.
    pub layers: usize,
    /// `num_key_value_heads`, which may be fewer than the attention heads.
    pub kv_heads: usize,
    /// `head_dim`, or else `hidden_size / num_attention_heads`.
    pub head_dim: usize,
    /// 2 for f16 and bf16, 4 for f32, 1 for fp8.
    pub element_bytes: usize,
}

impl KvGeometry {
    /// Bytes of keys and values for so many tokens.
    pub fn bytes(&self, tokens: usize) -> Result<u64, Error> {
        let factors = [tokens, self.layers, self.kv_heads, self.head_dim, self.element_bytes];
        let bytes =
            factors.into_iter().try_fold(2u64, |bytes, factor| bytes.checked_mul(factor as u64));
        bytes.ok_or(Error::Overflow { tokens: tokens as u64 })
    }

    /// The same in GiB, of 2^30 bytes.
    pub fn gib(&self, tokens: usize) -> Result<f64, Error> {
        Ok(self.bytes(tokens)? as f64 / f64::from(1 << 30))
    }
}
