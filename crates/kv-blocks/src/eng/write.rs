use std::path::Path;

use kindling_tensor::HostView;
use safetensors::tensor::TensorInfo;

use super::checksum::Checksum;
use super::{CHECKSUM_KEY, MAX_AXIS, MAX_HEADER_BYTES, Metadata, SIDES, stored_type, tensor_name};
use crate::durable::{Files, folder_of};
use crate::{Error, Geometry, Kv, Precision, copy};

/// Writes `kv` without loss to a file that only its owner can read.
///
/// When this returns the file is on disk; until then `path` keeps what it held.
pub fn save(path: impl AsRef<Path>, kv: &Kv, metadata: &Metadata) -> Result<(), Error> {
    save_through(None, path.as_ref(), kv, metadata)
}

/// [`save`], with [`Files::put`]'s choice of a temporary name.
pub(crate) fn save_through(
    temporary: Option<&str>,
    path: &Path,
    kv: &Kv,
    metadata: &Metadata,
) -> Result<(), Error> {
    let source = kv.checked()?;
    let (geometry, tokens) = (source.geometry, source.tokens);
    if tokens == 0 {
        return Err(Error::Empty);
    }

    let kv = if copy::is_on_host(kv) { &copy::cut(&source, 0..tokens)? } else { kv };
    let views = [HostView::read(&kv.keys)?, HostView::read(&kv.values)?];
    let payload = views
        .each_ref()
        .map(|view| view.as_bytes().expect("cut and downloaded tensors are row-major"));
    let (header, files) =
        (header(metadata, geometry, tokens, Precision::Lossless, payload)?, Files::default());
    files
        .put(path, temporary, &[&header, payload[0], payload[1]])
        .and_then(|()| files.sync_folder(folder_of(path)))
        .map_err(Error::io(path))
}

/// What comes before `payload`, the keys and the values as they are stored, in their file.
pub(crate) fn header(
    metadata: &Metadata,
    geometry: Geometry,
    tokens: usize,
    precision: Precision,
    payload: [&[u8]; 2],
) -> Result<Vec<u8>, Error> {
    if geometry.shapes(tokens).as_flattened().iter().any(|&len| len > MAX_AXIS) {
        return Err(Error::BadSetting("an axis is past the limit of 2^24 for a file"));
    }
    let mut fields = metadata.to_fields(geometry, tokens, precision)?;
    let mut checksum = Checksum::of_metadata(&fields);
    payload.iter().for_each(|bytes| checksum.add(bytes));
    fields.insert(CHECKSUM_KEY.into(), checksum.finish());

    let (mut tensors, mut start) = (Vec::new(), 0);
    for ((side, [layers, shape @ ..]), bytes) in
        SIDES.into_iter().zip(geometry.shapes(tokens)).zip(payload)
    {
        if precision != Precision::Lossless {
            let (shape, end) =
                (vec![layers, shape[0], bytes.len() / (layers * shape[0])], start + bytes.len());
            tensors.push((
                side.into(),
                TensorInfo { dtype: safetensors::Dtype::U8, shape, data_offsets: (start, end) },
            ));
            start = end;
            continue;
        }
        for layer in 0..layers {
            let end = start + shape.iter().product::<usize>() * geometry.dtype.size();
            let info = TensorInfo {
                dtype: stored_type(geometry.dtype),
                shape: shape.into(),
                data_offsets: (start, end),
            };
            tensors.push((tensor_name(layer, side), info));
            start = end;
        }
    }
    let table = safetensors::tensor::Metadata::new(Some(fields.into_iter().collect()), tensors);
    let table = table.expect("the tensors lie end to end");
    let mut json = serde_json::to_vec(&table).expect("strings and numbers serialise");
    json.resize(json.len().next_multiple_of(8), b' ');
    if json.len() > MAX_HEADER_BYTES {
        return Err(Error::BadMetadata(format!(
            "it takes {} bytes, and the limit is 16 MiB",
            json.len()
        )));
    }
    Ok([&(json.len() as u64).to_le_bytes(), json.as_slice()].concat())
}
