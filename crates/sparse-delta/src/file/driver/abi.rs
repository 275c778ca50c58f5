//! HDF5's structures for a file driver, as of its 1.14. Those in `hdf5-sys` lack some fields.

use std::ffi::{c_char, c_int, c_uint, c_ulong, c_void};

use hdf5_sys::h5::{haddr_t, herr_t};
use hdf5_sys::h5i::hid_t;

/// The library refuses a [`Class`] of any version but its own.
pub(super) const CLASS_VERSION: c_uint = 1;

/// A callback that is left out.
type Unused = Option<unsafe extern "C" fn()>;

/// `H5FD_class_t`.
#[repr(C)]
pub(super) struct Class {
    pub(super) version: c_uint,
    pub(super) value: c_int,
    pub(super) name: *const c_char,
    pub(super) maxaddr: haddr_t,
    pub(super) fc_degree: c_int,
    pub(super) terminate_to_sb_decode: [Unused; 4],
    pub(super) fapl_size: usize,
    pub(super) fapl_get_to_free: [Unused; 3],
    pub(super) dxpl_size: usize,
    pub(super) dxpl_copy_to_free: [Unused; 2],
    pub(super) open: unsafe extern "C" fn(*const c_char, c_uint, hid_t, haddr_t) -> *mut Base,
    pub(super) close: unsafe extern "C" fn(*mut Base) -> herr_t,
    pub(super) cmp_to_free: [Unused; 5],
    pub(super) get_eoa: unsafe extern "C" fn(*mut Base, c_int) -> haddr_t,
    pub(super) set_eoa: unsafe extern "C" fn(*mut Base, c_int, haddr_t) -> herr_t,
    pub(super) get_eof: unsafe extern "C" fn(*mut Base, c_int) -> haddr_t,
    pub(super) get_handle: Unused,
    pub(super) read: Transfer,
    pub(super) write: Transfer,
    pub(super) read_vector_to_truncate: [Unused; 6],
    pub(super) lock: unsafe extern "C" fn(*mut Base, bool) -> herr_t,
    pub(super) unlock_to_ctl: [Unused; 3],
    pub(super) fl_map: [c_int; 7],
}

type Transfer =
    unsafe extern "C" fn(*mut Base, c_int, hid_t, haddr_t, usize, *mut c_void) -> herr_t;

/// `H5FD_t`: the library's own part of an open file.
#[derive(Default)]
#[repr(C)]
pub(super) struct Base {
    driver_id: hid_t,
    cls: usize,
    fileno: c_ulong,
    access_flags: c_uint,
    feature_flags: c_ulong,
    maxaddr: haddr_t,
    base_addr: haddr_t,
    threshold: u64,
    alignment: u64,
    paged_aggr: bool,
}
