use std::str::FromStr;

use super::layers::{Layer, Part};
use crate::Error;

/// How keys and values are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum KvDtype {
    F32,
    F16,
    #[default]
    BF16,
    Fp8,
    /// llama.cpp's, of 34 bytes for 32 numbers.
    Q8_0,
    /// llama.cpp's, of 18 bytes for 32 numbers.
    Q4_0,
}

impl KvDtype {
    fn bytes_for_32(self) -> u128 {
        match self {
            Self::F32 => 128,
            Self::F16 | Self::BF16 => 64,
            Self::Fp8 => 32,
            Self::Q8_0 => 34,
            Self::Q4_0 => 18,
        }
    }
}

impl FromStr for KvDtype {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_lowercase().as_str() {
            "f32" | "fp32" | "float32" => Ok(Self::F32),
            "f16" | "fp16" | "float16" => Ok(Self::F16),
            "bf16" | "bfloat16" => Ok(Self::BF16),
            "fp8" => Ok(Self::Fp8),
            "q8_0" => Ok(Self::Q8_0),
            "q4_0" => Ok(Self::Q4_0),
            _ => {
                Err(Error::BadSetting(format!("{name:?} is not f32, f16, bf16, fp8, q8_0 or q4_0")))
            }
        }
    }
}

/// How an engine holds the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serving {
    /// Default bf16. Recurrent states are always f32, and their convolutions of this type.
    pub dtype: KvDtype,
    /// Sequences. Default 1.
    pub batch: u32,
    /// Each layer's tokens are rounded up to a multiple of this. Default 1.
    pub block_size: u32,
    /// Devices that share the heads. More devices than heads hold copies, as all do of a latent. Default 1.
    pub tensor_parallel: u32,
    /// Whether sliding and chunked layers keep only their window; some engines keep everything. Default true.
    pub honor_windows: bool,
}

impl Default for Serving {
    fn default() -> Self {
        Self {
            dtype: KvDtype::default(),
            batch: 1,
            block_size: 1,
            tensor_parallel: 1,
            honor_windows: true,
        }
    }
}

impl Serving {
    pub(super) fn check(self) -> Result<(), Error> {
        if [self.batch, self.block_size, self.tensor_parallel].contains(&0) {
            return Err(Error::BadSetting(
                "the batch, the block and the tensor parallelism must be at least 1".into(),
            ));
        }
        Ok(())
    }

    /// For the batch, on all devices. It saturates.
    pub(super) fn bytes(self, layer: &Layer, tokens: u64) -> Result<u128, Error> {
        let kept =
            layer.window.filter(|_| self.honor_windows).map_or(tokens, |window| tokens.min(window));
        let (kept, devices) = (
            u128::from(kept).next_multiple_of(self.block_size.into()),
            u64::from(self.tensor_parallel),
        );
        let mut bytes = 0u128;
        for &Part { heads, numbers, is_per_token, is_f32 } in &layer.parts {
            if !heads.is_multiple_of(devices) && !devices.is_multiple_of(heads) {
                return Err(Error::BadSetting(format!(
                    "{heads} heads cannot be shared evenly by {devices} devices"
                )));
            }
            let dtype = if is_f32 { KvDtype::F32 } else { self.dtype };
            let each =
                (u128::from(heads.max(devices)) * u128::from(numbers) * dtype.bytes_for_32())
                    .div_ceil(32);
            bytes = bytes.saturating_add(each.saturating_mul(if is_per_token { kept } else { 1 }));
        }
        Ok(bytes.saturating_mul(self.batch.into()))
    }
}
