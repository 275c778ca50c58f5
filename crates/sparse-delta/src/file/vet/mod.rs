//! Checks on what the HDF5 library is about to read for us, where it would trust a damaged number.

#![allow(unsafe_code, reason = "the safe API cannot reach what these checks look at")]

mod descriptors;

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null_mut;

use hdf5::{Dataset, IndexType, IterationOrder, Location, h5check};
use hdf5_sys::h5::{H5_index_t, H5_iter_order_t, herr_t};
use hdf5_sys::h5i::{H5I_type_t, hid_t};
use hdf5_sys::h5o::{
    H5O_INFO_BASIC, H5O_NATIVE_INFO_HDR, H5O_hdr_info_t, H5O_info2_t, H5Oget_native_info, H5Oopen,
    H5Ovisit3,
};
use hdf5_sys::h5p::{H5P_DEFAULT, H5Pget_filter2, H5Pget_nfilters};
use hdf5_sys::h5z::{H5Z_FILTER_NBIT, H5Z_FILTER_SCALEOFFSET};

pub(super) fn dataset(dataset: &Dataset) -> hdf5::Result<()> {
    if dataset.is_chunked() {
        chunks(dataset)?;
    }
    if dataset.storage_size() > 0 {
        descriptors::check(dataset)?;
    }
    Ok(())
}

fn chunks(dataset: &Dataset) -> hdf5::Result<()> {
    let file_len = dataset.file()?.size();
    let mut is_sound = true;
    dataset.chunks_visit(|chunk| {
        is_sound &= chunk.size > 0 && chunk.addr.saturating_add(chunk.size) <= file_len;
        0
    })?;
    if is_sound { Ok(()) } else { Err("its index of chunks is damaged".into()) }
}

/// The n-bit and scale-offset filters decode as many elements, and as large, as their parameters say.
pub(super) fn filters(dataset: &Dataset) -> hdf5::Result<()> {
    let creation = dataset.dcpl()?;
    let Some(chunk) = creation.get_chunk()? else { return Ok(()) };
    let chunk_len = chunk.into_iter().fold(1, usize::saturating_mul);
    let element_size = dataset.dtype()?.size();
    // SAFETY: the id is of a live list, and the lock is held.
    for index in 0..hdf5::sync::sync(|| h5check(unsafe { H5Pget_nfilters(creation.id()) }))? {
        // The safe API panics on more than this.
        let mut room = [0; 32];
        let mut count = room.len();
        let mut name = [0u8; 64];
        // SAFETY: as above, and the lengths say how much room there is.
        let filter = hdf5::sync::sync(|| unsafe {
            let room = room.as_mut_ptr();
            let id = creation.id();
            h5check(H5Pget_filter2(
                id,
                index as _,
                null_mut(),
                &mut count,
                room,
                name.len(),
                name.as_mut_ptr().cast(),
                null_mut(),
            ))
        })?;
        let is_sound = match (filter, room.get(..count)) {
            (_, None) => false,
            (H5Z_FILTER_NBIT | H5Z_FILTER_SCALEOFFSET, Some(&[_, _, len, _, size, ..])) => {
                len as usize == chunk_len && size as usize == element_size
            }
            _ => true,
        };
        // A name that has lost its end would overrun its place in a copy.
        if !is_sound || !name.is_ascii() {
            return Err(format!("the settings of its filter {filter} are damaged").into());
        }
    }
    Ok(())
}

pub(super) fn attributes(object: &Location) -> hdf5::Result<()> {
    // By number, as a name need not be UTF-8. In any other order, a debug build of HDF5 aborts on damage.
    for index in 0..object.attr_names_by(IndexType::Name, IterationOrder::Native)?.len() {
        let attribute =
            object.attr_by_index(IndexType::Name, IterationOrder::Native, index as _)?;
        descriptors::check(&attribute)?;
    }
    Ok(())
}

/// An object and all that is below it, with their attributes.
pub(super) fn tree(root: &Location) -> hdf5::Result<()> {
    for name in names_below(root)? {
        // SAFETY: the id is of a live object, the lock is held, and the new id gets one owner.
        let object: Location = hdf5::sync::sync(|| unsafe {
            hdf5::from_id(h5check(H5Oopen(root.id(), name.as_ptr(), H5P_DEFAULT))?)
        })?;
        attributes(&object)?;
        // `as_dataset` itself lets any object pass.
        if object.id_type() == H5I_type_t::H5I_DATASET {
            let object = object.as_dataset()?;
            filters(&object)?;
            dataset(&object)?;
        } else if has_layout(&object)? {
            return Err(format!("the header of dataset {name:?} is damaged").into());
        }
    }
    Ok(())
}

/// Only a dataset should. One that has lost its shape passes for a named type, until a copy crashes on it.
fn has_layout(object: &Location) -> hdf5::Result<bool> {
    const LAYOUT_MESSAGE: u64 = 1 << 8;
    /// `H5O_native_info_t`, whose fields `hdf5-sys` hides.
    #[derive(Default)]
    #[repr(C)]
    struct Info {
        header: H5O_hdr_info_t,
        index_sizes: [u64; 4],
    }
    let mut info = Info::default();
    // SAFETY: `Info` has the library's layout, the id is of a live object, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        h5check(H5Oget_native_info(object.id(), (&raw mut info).cast(), H5O_NATIVE_INFO_HDR))
    })?;
    Ok(info.header.mesg.present & LAYOUT_MESSAGE != 0)
}

/// One name for each object, starting with `.` for the root itself.
fn names_below(root: &Location) -> hdf5::Result<Vec<CString>> {
    extern "C" fn add(
        _: hid_t,
        name: *const c_char,
        _: *const H5O_info2_t,
        names: *mut c_void,
    ) -> herr_t {
        // SAFETY: the library passes a C string, and the vector that it was given.
        unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr(name).into()) };
        0
    }
    let mut names: Vec<CString> = Vec::new();
    // SAFETY: the id is of a live object, `names` outlives the call, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        h5check(H5Ovisit3(
            root.id(),
            H5_index_t::H5_INDEX_NAME,
            H5_iter_order_t::H5_ITER_NATIVE,
            Some(add),
            (&raw mut names).cast(),
            H5O_INFO_BASIC,
        ))
    })?;
    Ok(names)
}
