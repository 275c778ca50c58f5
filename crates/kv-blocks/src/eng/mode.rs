use safetensors::Dtype;

use super::stored_type;
use crate::{FloatType, Precision};

/// How a file stores its tensors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Plain(FloatType),
    Int8,
    LayerDelta,
    Quantized(Precision, FloatType),
}

impl Mode {
    pub(super) fn from_label(label: &str) -> Option<Self> {
        Some(match label {
            "fp32" => Self::Plain(FloatType::F32),
            "fp16" => Self::Plain(FloatType::F16),
            "bf16" | "q8_0" | "q4_0" | "polarquant_3bit" => Self::Plain(FloatType::BF16),
            "int8" => Self::Int8,
            "layer_delta" => Self::LayerDelta,
            _ => return None,
        })
    }

    pub(super) fn loads_as(self) -> FloatType {
        match self {
            Self::Plain(dtype) | Self::Quantized(_, dtype) => dtype,
            Self::Int8 | Self::LayerDelta => FloatType::F16,
        }
    }

    pub(super) fn stores(self, layer: usize) -> Dtype {
        match (self, layer) {
            (Self::Plain(_), _) | (Self::LayerDelta, 0) => stored_type(self.loads_as()),
            _ => Dtype::I8,
        }
    }
}
