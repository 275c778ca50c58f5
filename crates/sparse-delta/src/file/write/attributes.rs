//! Copies attributes of any type, which the safe API cannot name.

#![allow(unsafe_code, reason = "a repacked file would otherwise lose its attributes")]

use std::ffi::CString;

use hdf5::{Location, h5check};
use hdf5_sys::h5a::{H5Aclose, H5Acreate2, H5Aread, H5Awrite};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5t::{H5T_class_t, H5Tdetect_class, H5Treclaim};

use crate::file::vet;

/// References would point into the old file, so they are listed in `left_out` instead.
pub(super) fn copy(from: &Location, to: &Location, left_out: &mut Vec<String>) -> hdf5::Result<()> {
    vet::attributes(from)?;
    for name in from.attr_names()? {
        let attribute = from.attr(&name)?;
        let (dtype, space) = (attribute.dtype()?, attribute.space()?);
        // SAFETY: the id is of a live type, and the lock is held.
        if hdf5::sync::sync(|| unsafe { H5Tdetect_class(dtype.id(), H5T_class_t::H5T_REFERENCE) })
            > 0
        {
            left_out
                .push(format!("attribute {name:?} of {:?}, which holds references", from.name()));
            continue;
        }
        let name = CString::new(name).map_err(|error| error.to_string())?;
        let mut value = vec![0u64; (dtype.size() * space.size()).div_ceil(8).max(1)];
        let (dtype, space, value) = (dtype.id(), space.id(), value.as_mut_ptr().cast());
        // SAFETY: the ids are of live objects, the lock is held, and `value` has room for every
        // element of the attribute's own type. What the library allocates there, it reclaims.
        hdf5::sync::sync(|| unsafe {
            h5check(H5Aread(attribute.id(), dtype, value))?;
            let copy =
                h5check(H5Acreate2(to.id(), name.as_ptr(), dtype, space, H5P_DEFAULT, H5P_DEFAULT));
            let written = copy.and_then(|copy| {
                h5check(H5Awrite(copy, dtype, value)).and(h5check(H5Aclose(copy)))
            });
            H5Treclaim(dtype, space, H5P_DEFAULT, value);
            written
        })?;
    }
    Ok(())
}
