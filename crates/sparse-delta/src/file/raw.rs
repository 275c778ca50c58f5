//! Calls into the HDF5 library that its safe API lacks.

#![allow(unsafe_code, reason = "the safe API hands out memory that a read may not have filled")]

use std::ffi::CString;
use std::ops::Range;

use hdf5::{Dataset, Dataspace, Datatype, H5Type, h5check};
use hdf5_sys::h5::{herr_t, hsize_t};
use hdf5_sys::h5d::{H5D_space_status_t, H5Dget_space_status, H5Dread};
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5l::H5Lexists;
use hdf5_sys::h5p::H5P_DEFAULT;

unsafe extern "C" {
    fn H5Dget_chunk_storage_size(dataset: hid_t, at: *const hsize_t, len: *mut hsize_t) -> herr_t;
}

pub(super) fn has_link(file: &hdf5::File, name: &str) -> hdf5::Result<bool> {
    let name = CString::new(name).map_err(|error| error.to_string())?;
    // SAFETY: the id is of a live file, the name outlives the call, and the lock is held.
    let exists =
        hdf5::sync::sync(|| h5check(unsafe { H5Lexists(file.id(), name.as_ptr(), H5P_DEFAULT) }));
    Ok(exists? > 0)
}

/// How much of a dataset has a place in the file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stored {
    Nothing,
    Part,
    All,
}

pub(super) fn stored(dataset: &Dataset) -> hdf5::Result<Stored> {
    let mut status = H5D_space_status_t::H5D_SPACE_STATUS_ERROR;
    // SAFETY: the id is of a live dataset, and the lock is held.
    hdf5::sync::sync(|| h5check(unsafe { H5Dget_space_status(dataset.id(), &mut status) }))?;
    Ok(match status {
        H5D_space_status_t::H5D_SPACE_STATUS_ALLOCATED => Stored::All,
        H5D_space_status_t::H5D_SPACE_STATUS_PART_ALLOCATED => Stored::Part,
        _ => Stored::Nothing,
    })
}

/// Whether the chunk that starts at this element can be found. The dataset must have three axes.
pub(super) fn has_chunk(dataset: &Dataset, first: [usize; 3]) -> bool {
    let first = first.map(|at| at as hsize_t);
    let mut len = 0;
    // SAFETY: the id is of a live dataset, `first` has a number for each axis, and the lock is held.
    let status = hdf5::sync::sync(|| unsafe {
        H5Dget_chunk_storage_size(dataset.id(), first.as_ptr(), &mut len)
    });
    status >= 0 && len > 0
}

/// In row-major order. Where the dataset has neither data nor a fill value, they are zero.
pub(super) fn read<T: H5Type + bytemuck::Pod>(
    dataset: &Dataset,
    ranges: [Range<usize>; 3],
) -> hdf5::Result<Vec<T>> {
    let lens = ranges.each_ref().map(|range| range.len());
    let [cells, genes, entries] = ranges;
    let in_file = dataset.space()?.select((cells, genes, entries))?;
    let in_memory = Dataspace::try_new(lens)?;
    let dtype = Datatype::from_type::<T>()?;
    let mut numbers = vec![T::zeroed(); lens.iter().product()];
    let buffer = numbers.as_mut_ptr().cast();
    // SAFETY: the ids are of live objects, `numbers` is as large as `in_memory`, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        h5check(H5Dread(
            dataset.id(),
            dtype.id(),
            in_memory.id(),
            in_file.id(),
            H5P_DEFAULT,
            buffer,
        ))
    })?;
    Ok(numbers)
}
