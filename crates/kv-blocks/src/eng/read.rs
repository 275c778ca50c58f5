//! Decodes a file's tensors.

use std::io::Read;
use std::path::Path;

use burn::tensor::Device;
use half::f16;
use kindling_tensor::Buffer;
use safetensors::Dtype;

use super::checksum::Checksum;
use super::mode::Mode;
use super::reader::Reader;
use super::{CHECKSUM_KEY, Metadata, SIDES, Summary, int8, tensor_name};
use crate::finite::all_finite;
use crate::planes::{self, Piece};
use crate::quant::Format;
use crate::{Error, Kv, Precision};

/// Reads a file in any of the [modes](super) onto `device`.
///
/// A device that lacks the file's element type gets f32, which holds the same values.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<(Kv, Metadata), Error> {
    let Decoded { summary, sides: [keys, values], .. } = decode(path.as_ref())?;
    let Summary { geometry, tokens, precision, metadata, .. } = summary;
    let ([key_shape, value_shape], dtype) = (geometry.shapes(tokens), geometry.dtype);
    let tensor = |stored: Buffer, shape: [usize; 4]| match precision {
        Precision::Lossless => Ok(stored.into_tensor(shape, dtype, device)?),
        _ => {
            let format = Format { precision, tokens, dim: shape[3], dtype };
            planes::to_tensor(shape, dtype, &[Piece::of_quantized(&stored, format, tokens)], device)
        }
    };
    Ok((Kv { keys: tensor(keys, key_shape)?, values: tensor(values, value_shape)? }, metadata))
}

/// Reads a file's header alone, and so verifies no checksum.
pub fn inspect(path: impl AsRef<Path>) -> Result<Summary, Error> {
    Ok(Reader::open(path.as_ref())?.summary()?.0)
}

/// A file that was read and verified.
pub(crate) struct Decoded {
    pub(crate) summary: Summary,
    /// Its keys and values on the host: row-major, or quantised planes as they are.
    pub(crate) sides: [Buffer; 2],
    /// False if it stores NaN or infinity as plain floats.
    pub(crate) is_finite: bool,
}

pub(crate) fn decode(path: &Path) -> Result<Decoded, Error> {
    decode_from(&Reader::open(path)?)
}

/// A file of `len` bytes whose tensors are in the order that we write. `path` is for errors.
pub(crate) fn decode_stream<'a>(
    path: &'a Path,
    len: u64,
    bytes: Box<dyn Read + 'a>,
) -> Result<Decoded, Error> {
    decode_from(&Reader::of_stream(path, len, bytes)?)
}

fn decode_from(reader: &Reader<'_>) -> Result<Decoded, Error> {
    let (summary, mode) = reader.summary()?;
    let [key_shape, value_shape] = summary.geometry.shapes(summary.tokens);
    let mut checksum = Checksum::of_metadata(&reader.fields);
    let mut is_finite = true;
    let keys = reader.side(SIDES[0], key_shape, mode, &mut checksum, &mut is_finite)?;
    let values = reader.side(SIDES[1], value_shape, mode, &mut checksum, &mut is_finite)?;
    if summary.has_checksum && reader.fields.get(CHECKSUM_KEY) != Some(&checksum.finish()) {
        return Err(reader.damaged("its contents do not match its checksum"));
    }
    Ok(Decoded { summary, sides: [keys, values], is_finite })
}

/// `out` in parts, each with its offset in the file, that are small enough to be checked while they are
/// in the processor's cache.
fn in_parts(offset: u64, out: &mut [u8]) -> impl Iterator<Item = (u64, &mut [u8])> {
    const PART_BYTES: usize = 1 << 18;
    (offset..).step_by(PART_BYTES).zip(out.chunks_mut(PART_BYTES))
}

impl Reader<'_> {
    /// All layers' keys, or all their values, decoded.
    fn side(
        &self,
        side: &str,
        shape: [usize; 4],
        mode: Mode,
        checksum: &mut Checksum,
        is_finite: &mut bool,
    ) -> Result<Buffer, Error> {
        let [layers, layer_shape @ ..] = shape;
        if let Mode::Quantized(precision, dtype) = mode {
            let [heads, tokens, dim] = layer_shape;
            let bytes = Format { precision, tokens, dim, dtype }.plane_bytes();
            let offset = self.locate(side, Dtype::U8, &[layers, heads, bytes])?;
            let mut buffer = Buffer::new(layers * heads * bytes)?;
            for (offset, part) in in_parts(offset, &mut buffer) {
                self.read(offset, part, checksum)?;
            }
            return Ok(buffer);
        }
        // Found before anything is allocated: the file's length then bounds the memory.
        let locate =
            |layer| self.locate(&tensor_name(layer, side), mode.stores(layer), &layer_shape);
        let offsets = (0..layers).map(locate).collect::<Result<Vec<_>, _>>()?;

        let mut buffer = Buffer::for_shape(&shape, mode.loads_as())?;
        let layer_len = layer_shape.iter().product();
        let outputs = buffer.chunks_exact_mut(layer_len * mode.loads_as().size());
        for (layer, (offset, out)) in offsets.into_iter().zip(outputs).enumerate() {
            if mode.stores(layer) != Dtype::I8 {
                for (offset, part) in in_parts(offset, out) {
                    self.read(offset, part, checksum)?;
                    *is_finite &= all_finite(part, mode.loads_as());
                }
                continue;
            }
            let mut quantized = vec![0i8; layer_len];
            let mut scales = vec![f16::ZERO; layer_shape[0] * layer_shape[1]];
            let scales_name = tensor_name(layer, side) + "_scale";
            let scales_offset = self.locate(&scales_name, Dtype::F16, &layer_shape[..2])?;
            self.read(offset, bytemuck::cast_slice_mut(&mut quantized), checksum)?;
            self.read(scales_offset, bytemuck::cast_slice_mut(&mut scales), checksum)?;
            int8::dequantize(&quantized, &scales, bytemuck::cast_slice_mut(out));
        }
        if mode == Mode::LayerDelta {
            int8::sum_layers(bytemuck::cast_slice_mut(&mut buffer), layer_len);
        }
        Ok(buffer)
    }
}
