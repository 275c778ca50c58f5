//! HDF5 has four kinds of string, and converts between none of them.

use hdf5::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5::{Dataset, H5Type};

const MAX_FIXED_LEN: usize = 1024;
/// Each fixed string takes the longest length while it is read.
const ROWS_AT_A_TIME: usize = 1024;

pub(super) fn read(dataset: &Dataset) -> hdf5::Result<Vec<String>> {
    match dataset.dtype()?.to_descriptor()? {
        TypeDescriptor::VarLenUnicode => read_as(dataset, VarLenUnicode::as_bytes),
        TypeDescriptor::VarLenAscii => read_as(dataset, VarLenAscii::as_bytes),
        TypeDescriptor::FixedUnicode(..=MAX_FIXED_LEN) => {
            read_as(dataset, FixedUnicode::<MAX_FIXED_LEN>::as_bytes)
        }
        TypeDescriptor::FixedAscii(..=MAX_FIXED_LEN) => {
            read_as(dataset, FixedAscii::<MAX_FIXED_LEN>::as_bytes)
        }
        other => {
            Err(format!("it holds {other}, not strings of up to {MAX_FIXED_LEN} bytes").into())
        }
    }
}

fn read_as<T: H5Type>(dataset: &Dataset, bytes: fn(&T) -> &[u8]) -> hdf5::Result<Vec<String>> {
    let (rows, mut names) = (dataset.size(), Vec::new());
    for first in (0..rows).step_by(ROWS_AT_A_TIME) {
        for name in &dataset.read_slice_1d::<T, _>(first..rows.min(first + ROWS_AT_A_TIME))? {
            let name = str::from_utf8(bytes(name))
                .map_err(|_| format!("row {} is not UTF-8", names.len()))?;
            names.push(name.into());
        }
    }
    Ok(names)
}
