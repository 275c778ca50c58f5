//! A file as safetensors: its table, and the bytes of its tensors.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;

use super::checksum::Checksum;
use super::{Fields, MAX_HEADER_BYTES};
use crate::Error;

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

pub(super) struct Reader<'a> {
    pub(super) path: &'a Path,
    source: RefCell<Source<'a>>,
    pub(super) table: safetensors::tensor::Metadata,
    pub(super) fields: Fields,
    payload_start: u64,
}

impl<'a> Reader<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io(path))?;
        Self::new(path, file.metadata().map_err(Error::io(path))?.len(), Source::File(file))
    }

    pub(super) fn of_stream(
        path: &'a Path,
        len: u64,
        bytes: Box<dyn Read + 'a>,
    ) -> Result<Self, Error> {
        Self::new(path, len, Source::Stream(bytes, 0))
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

    pub(super) fn locate(&self, name: &str, dtype: Dtype, shape: &[usize]) -> Result<u64, Error> {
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

    pub(super) fn read(
        &self,
        offset: u64,
        out: &mut [u8],
        checksum: &mut Checksum,
    ) -> Result<(), Error> {
        self.source.borrow_mut().read(self.path, offset, out)?;
        checksum.add(out);
        Ok(())
    }

    pub(super) fn damaged(&self, reason: impl Into<String>) -> Error {
        Error::Damaged { path: self.path.into(), reason: reason.into() }
    }
}
