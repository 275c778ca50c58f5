//! HDF5 has four kinds of string, and converts between none of them.

use hdf5::types::{FixedAscii, FixedUnicode, TypeDescriptor, VarLenAscii, VarLenUnicode};
use hdf5::{Dataset, H5Type};

const MAX_FIXED_LEN: usize = 512;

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
    let text = |(row, name)| {
        String::from_utf8(bytes(name).into()).map_err(|_| format!("row {row} is not UTF-8").into())
    };
    dataset.read_raw::<T>()?.iter().enumerate().map(text).collect()
}
