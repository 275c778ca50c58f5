use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use kindling_tensor::HostView;
use safetensors::tensor::TensorInfo;

use super::checksum::Checksum;
use super::{CHECKSUM_KEY, Fields, MAX_HEADER_BYTES, Metadata, SIDES, stored_type, tensor_name};
use crate::{Error, Geometry, Kv, copy};

/// Writes `kv` without loss to a file that only its owner can read.
///
/// When this returns the file is on disk; until then `path` keeps what it held.
pub fn save(path: impl AsRef<Path>, kv: &Kv, metadata: &Metadata) -> Result<(), Error> {
    let (path, source) = (path.as_ref(), kv.checked()?);
    let (geometry, tokens) = (source.geometry, source.tokens);
    if tokens == 0 {
        return Err(Error::Empty);
    }
    let mut fields = metadata.to_fields(geometry, tokens)?;

    let kv = if copy::is_on_host(kv) { &copy::cut(&source, 0..tokens)? } else { kv };
    let views = [HostView::read(&kv.keys)?, HostView::read(&kv.values)?];
    let payload = views
        .each_ref()
        .map(|view| view.as_bytes().expect("cut and downloaded tensors are row-major"));
    let mut checksum = Checksum::of_metadata(&fields);
    payload.iter().for_each(|bytes| checksum.add(bytes));
    fields.insert(CHECKSUM_KEY.into(), checksum.finish());

    let header = header(fields, geometry, tokens)?;
    write_durably(path, &[&header, payload[0], payload[1]]).map_err(Error::io(path))
}

fn header(fields: Fields, geometry: Geometry, tokens: usize) -> Result<Vec<u8>, Error> {
    let (mut tensors, mut start) = (Vec::new(), 0);
    for (side, [layers, shape @ ..]) in SIDES.into_iter().zip(geometry.shapes(tokens)) {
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

fn write_durably(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().prefix(".eng-").suffix(".tmp").tempfile_in(folder)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
