//! The `.eng` file of ENGRAM: one run of keys and values, with metadata.
//!
//! It is a safetensors file. Tensors `layer_{i}_keys` and `layer_{i}_values` are
//! `[kv_heads, tokens, dim]`, and the metadata's `compression` says how they are stored:
//!
//! | `compression` | Stored as | Loads as | Written here |
//! | --- | --- | --- | --- |
//! | `fp16` | F16 | f16 | yes |
//! | `bf16`, `fp32` | BF16, F32; ENGRAM has no such labels | bf16, f32 | yes |
//! | `q8_0`, `q4_0`, `polarquant_3bit` | BF16, already dequantised | bf16 | no |
//! | `int8` | I8, with an F16 `..._scale` for each head and token | f16 | no |
//! | `layer_delta` | layer 0 as F16, then `int8` differences between layers | f16 | no |
//! | `kindling_q8`, `kindling_q4` | U8 `keys` and `values`, `[layers, kv_heads, bytes]`; ENGRAM cannot read them | its `kindling_dtype` | by a quantised store |
//!
//! The bytes of such a head are its first token as f32, each channel's mean and then each one's spread as
//! bf16, each token's scale as f16 (padded to an even number), and a level for every number, padded to a
//! multiple of 64. A later token's number is mean + spread x scale x level. An 8-bit level is an i8. A 4-bit
//! one is a sign bit over an index into 6, 18, 31, 44, 58, 75, 96, 127; of every 64, the first 32 are the low
//! halves of 32 bytes and the rest their high halves.
//!
//! Files written here add `kindling_format` (1) and `kindling_checksum`, an XXH3-128 of all other
//! metadata and every tensor, which is verified on loading. ENGRAM ignores both, and its own files
//! have no checksum. A header may take up to 16 MiB, and an axis be 2^24 long. Nothing is allocated for
//! tensors that the file is too short to hold.

mod checksum;
mod int8;
mod metadata;
mod mode;
mod read;
mod reader;
mod summary;
mod write;

pub use metadata::Metadata;
pub(crate) use read::{Decoded, decode, decode_stream};
pub use read::{inspect, load};
pub use summary::Summary;
pub use write::save;
pub(crate) use write::{header, save_through};

use safetensors::Dtype;

use crate::FloatType;

pub(crate) const MAX_HEADER_BYTES: usize = 16 << 20;
const MAX_AXIS: usize = 1 << 24;
const FORMAT_KEY: &str = "kindling_format";
const FORMAT: &str = "1";
const DTYPE_KEY: &str = "kindling_dtype";
const CHECKSUM_KEY: &str = "kindling_checksum";
/// The order of the tensors in a file that we write, and in its checksum.
const SIDES: [&str; 2] = ["keys", "values"];

type Fields = std::collections::BTreeMap<String, String>;

fn tensor_name(layer: usize, side: &str) -> String {
    format!("layer_{layer}_{side}")
}

fn stored_type(dtype: FloatType) -> Dtype {
    match dtype {
        FloatType::F32 => Dtype::F32,
        FloatType::F16 => Dtype::F16,
        FloatType::BF16 => Dtype::BF16,
    }
}

#[cfg(target_endian = "big")]
compile_error!("`.eng` files are little-endian, and are copied to and from tensors as they are");
