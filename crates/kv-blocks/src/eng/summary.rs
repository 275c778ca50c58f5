use super::metadata::optional_number;
use super::mode::Mode;
use super::reader::Reader;
use super::{CHECKSUM_KEY, DTYPE_KEY, FORMAT, FORMAT_KEY, MAX_AXIS, Metadata, SIDES, tensor_name};
use crate::{Error, Geometry, Precision};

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

impl Reader<'_> {
    pub(super) fn summary(&self) -> Result<(Summary, Mode), Error> {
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
            Ok(Some(count @ 1..=MAX_AXIS)) => Ok(count),
            Ok(Some(1..)) => Err(self.damaged(format!("`{key}` is past the limit of 2^24"))),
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
}
