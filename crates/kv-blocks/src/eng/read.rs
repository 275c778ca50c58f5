use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use burn::tensor::Device;
use half::f16;
use kindling_tensor::Buffer;
use safetensors::Dtype;

use super::checksum::Checksum;
use super::metadata::optional_number;
use super::{
    CHECKSUM_KEY, DTYPE_KEY, FORMAT, FORMAT_KEY, Fields, MAX_HEADER_BYTES, Metadata, SIDES, int8,
    stored_type, tensor_name,
};
use crate::planes::{self, Piece};
use crate::quant::Format;
use crate::{Error, FloatType, Geometry, Kv, Precision};

/// Reads a file in any of the [modes](super) onto `device`.
///
/// A device that lacks the file's element type gets f32, which holds the same values.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<(Kv, Metadata), Error> {
    let (Summary { geometry, tokens, precision, metadata, .. }, [keys, values]) =
        decode(path.as_ref())?;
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

/// What a file's header says.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The geometry that its tensors load in.
    pub geometry: Geometry,
    /// Its tokens.
    pub tokens: usize,
    /// The label of its [mode](super).
    pub compression: String,
    /// Lossless, unless a quantised store wrote it.
    pub precision: Precision,
    /// Whether loading it verifies a checksum.
    pub has_checksum: bool,
    /// The rest.
    pub metadata: Metadata,
}

/// Reads a file's header alone, and so verifies no checksum.
pub fn inspect(path: impl AsRef<Path>) -> Result<Summary, Error> {
    Ok(Reader::open(path.as_ref())?.summary()?.0)
}

/// A file's verified keys and values on the host: row-major, or quantised planes as they are.
pub(crate) type Decoded = (Summary, [Buffer; 2]);

pub(crate) fn decode(path: &Path) -> Result<Decoded, Error> {
    decode_from(&Reader::open(path)?)
}

/// A file of `len` bytes whose tensors are in the order that we write. `path` is for errors.
pub(crate) fn decode_stream<'a>(
    path: &'a Path,
    len: u64,
    bytes: Box<dyn Read + 'a>,
) -> Result<Decoded, Error> {
    decode_from(&Reader::new(path, len, Source::Stream(bytes, 0))?)
}

fn decode_from(reader: &Reader<'_>) -> Result<Decoded, Error> {
    let (summary, mode) = reader.summary()?;
    let [key_shape, value_shape] = summary.geometry.shapes(summary.tokens);
    let mut checksum = Checksum::of_metadata(&reader.fields);
    let keys = reader.side(SIDES[0], key_shape, mode, &mut checksum)?;
    let values = reader.side(SIDES[1], value_shape, mode, &mut checksum)?;
    if summary.has_checksum && reader.fields.get(CHECKSUM_KEY) != Some(&checksum.finish()) {
        return Err(reader.damaged("its contents do not match its checksum"));
    }
    Ok((summary, [keys, values]))
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain(FloatType),
    Int8,
    LayerDelta,
    Quantized(Precision, FloatType),
}

impl Mode {
    fn from_label(label: &str) -> Option<Self> {
        Some(match label {
            "fp32" => Self::Plain(FloatType::F32),
            "fp16" => Self::Plain(FloatType::F16),
            "bf16" | "q8_0" | "q4_0" | "polarquant_3bit" => Self::Plain(FloatType::BF16),
            "int8" => Self::Int8,
            "layer_delta" => Self::LayerDelta,
            _ => return None,
        })
    }

    fn loads_as(self) -> FloatType {
        match self {
            Self::Plain(dtype) | Self::Quantized(_, dtype) => dtype,
            Self::Int8 | Self::LayerDelta => FloatType::F16,
        }
    }

    fn stores(self, layer: usize) -> Dtype {
        match (self, layer) {
            (Self::Plain(_), _) | (Self::LayerDelta, 0) => stored_type(self.loads_as()),
            _ => Dtype::I8,
        }
    }
}

enum Source<'a> {
    File(File),
    /// With how much of it has been read.
    Stream(Box<dyn Read + 'a>, u64),
}

impl Source<'_> {
    fn read(&mut self, path: &Path, offset: u64, out: &mut [u8]) -> Result<(), Error> {
        match self {
            Self::File(file) => {
                file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(out))
            }
            Self::Stream(_, read) if *read != offset => {
                return Err(Error::Damaged {
                    path: path.into(),
                    reason: "its tensors are out of order".into(),
                });
            }
            Self::Stream(stream, read) => {
                stream.read_exact(out).map(|()| *read += out.len() as u64)
            }
        }
        .map_err(Error::io(path))
    }
}

struct Reader<'a> {
    path: &'a Path,
    source: RefCell<Source<'a>>,
    table: safetensors::tensor::Metadata,
    fields: Fields,
    payload_start: u64,
}

impl<'a> Reader<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        Self::new(path, file.metadata().map_err(Error::io(path))?.len(), Source::File(file))
    }

    fn new(path: &'a Path, file_len: u64, mut source: Source<'a>) -> Result<Self, Error> {
        let damaged = |reason: String| Error::Damaged { path: path.into(), reason };
        let mut prefix = vec![0; file_len.min(8) as usize];
        source.read(path, 0, &mut prefix)?;
        if prefix.starts_with(b"EGR1") {
            let reason = "it is an EGR1 fingerprint record, which holds no keys or values".into();
            return Err(Error::Unsupported { path: path.into(), reason });
        }
        let Ok(header_len) = prefix.try_into().map(u64::from_le_bytes) else {
            return Err(damaged(
                if file_len == 0 { "it is empty" } else { "it is cut short" }.into(),
            ));
        };
        if header_len > MAX_HEADER_BYTES as u64 {
            return Err(damaged(
                "it does not start with a safetensors header of at most 16 MiB".into(),
            ));
        }
        let payload_start = 8 + header_len;
        if file_len < payload_start {
            return Err(damaged("it is cut short inside its header".into()));
        }

        let mut json = vec![0; header_len as usize];
        source.read(path, 8, &mut json)?;
        let table: safetensors::tensor::Metadata = serde_json::from_slice(&json)
            .map_err(|error| damaged(format!("its header is invalid: {error}")))?;
        let expected_len = payload_start.saturating_add(table.data_len() as u64);
        if file_len != expected_len {
            let fault = if file_len < expected_len { "cut short" } else { "too long" };
            return Err(damaged(format!("it is {fault}: {file_len} bytes, not {expected_len}")));
        }
        let fields = table.metadata().clone().into_iter().flatten().collect();
        Ok(Self { path, source: source.into(), table, fields, payload_start })
    }

    fn summary(&self) -> Result<(Summary, Mode), Error> {
        let unsupported = |reason: String| Error::Unsupported { path: self.path.into(), reason };
        if let Some(format) = self.fields.get(FORMAT_KEY).filter(|format| *format != FORMAT) {
            return Err(unsupported(format!(
                "it is in format {format:?}; a newer kv-blocks may read it"
            )));
        }
        let label = self.fields.get("compression");
        let label = label.ok_or_else(|| {
            unsupported("it is a safetensors file without `compression` metadata".into())
        })?;
        let quantized = [Precision::Bits8, Precision::Bits4]
            .into_iter()
            .find(|precision| precision.label() == Some(label));
        let mode = match quantized {
            Some(precision) => self
                .fields
                .get(DTYPE_KEY)
                .and_then(|dtype| Mode::from_label(dtype))
                .map(|plain| Mode::Quantized(precision, plain.loads_as())),
            None => Mode::from_label(label),
        };
        let mode = mode.ok_or_else(|| unsupported(format!("compression {label:?} is unknown")))?;

        let count = |key: &str| match optional_number(&self.fields, key) {
            Ok(Some(count @ 1..)) => Ok(count),
            Ok(_) => Err(self.damaged(format!("`{key}` is missing or 0"))),
            Err(reason) => Err(self.damaged(reason)),
        };
        let geometry = Geometry {
            layers: count("n_layers")?,
            kv_heads: count("n_kv_heads")?,
            key_dim: count("head_dim")?,
            value_dim: count(if self.fields.contains_key("value_dim") {
                "value_dim"
            } else {
                "head_dim"
            })?,
            dtype: mode.loads_as(),
        };
        if self.table.info(&tensor_name(geometry.layers, SIDES[0])).is_some() {
            return Err(self.damaged(format!(
                "it has more layers than the {} that it states",
                geometry.layers
            )));
        }
        let summary = Summary {
            geometry,
            tokens: count("context_len")?,
            compression: label.clone(),
            precision: quantized.unwrap_or_default(),
            has_checksum: [FORMAT_KEY, CHECKSUM_KEY]
                .iter()
                .any(|key| self.fields.contains_key(*key)),
            metadata: Metadata::from_fields(self.fields.clone())
                .map_err(|reason| self.damaged(reason))?,
        };
        Ok((summary, mode))
    }

    /// All layers' keys, or all their values, decoded.
    fn side(
        &self,
        side: &str,
        shape: [usize; 4],
        mode: Mode,
        checksum: &mut Checksum,
    ) -> Result<Buffer, Error> {
        let [layers, layer_shape @ ..] = shape;
        if let Mode::Quantized(precision, dtype) = mode {
            let [heads, tokens, dim] = layer_shape;
            if tokens.max(dim) > 1 << 24 {
                return Err(self.damaged("its sizes are past the limit of 2^24"));
            }
            let bytes = Format { precision, tokens, dim, dtype }.plane_bytes();
            let offset = self.locate(side, Dtype::U8, &[layers, heads, bytes])?;
            let mut buffer = Buffer::new(layers * heads * bytes)?;
            // In parts, each of which is hashed while it is in the processor's cache.
            (offset..)
                .step_by(1 << 18)
                .zip(buffer.chunks_mut(1 << 18))
                .try_for_each(|(offset, part)| self.read(offset, part, checksum))?;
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
                self.read(offset, out, checksum)?;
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

    fn locate(&self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<u64, Error> {
        let info = self
            .table
            .info(name)
            .ok_or_else(|| self.damaged(format!("tensor `{name}` is missing")))?;
        if info.dtype != dtype || info.shape != shape {
            let found = format!("{} {:?}", info.dtype, info.shape);
            return Err(self.damaged(format!(
                "tensor `{name}` is {found}, but its metadata says {dtype} {shape:?}"
            )));
        }
        Ok(self.payload_start + info.data_offsets.0 as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8], checksum: &mut Checksum) -> Result<(), Error> {
        self.source.borrow_mut().read(self.path, offset, out)?;
        checksum.add(out);
        Ok(())
    }

    fn damaged(&self, reason: impl Into<String>) -> Error {
        Error::Damaged { path: self.path.into(), reason: reason.into() }
    }
}
