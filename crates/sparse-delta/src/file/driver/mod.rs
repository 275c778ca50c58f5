//! The file driver through which the HDF5 library reads.
//!
//! With its own, the library would open the path again, which may by then be another file. It would
//! parse whatever a writer has put there since, share that among all handles, and hang on a damaged heap.

#![allow(unsafe_code, reason = "a driver is a table of C callbacks")]

mod abi;
mod group;
mod heap;
mod widths;

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::fs::TryLockError;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::{io, ptr};

use hdf5::globals::{H5E_ERR_CLS, H5E_READERROR, H5E_VFL};
use hdf5::h5check;
use hdf5::plist::FileAccess;
use hdf5_sys::h5::{haddr_t, herr_t};
use hdf5_sys::h5e::{H5E_DEFAULT, H5Epush2};
use hdf5_sys::h5f::{H5F_ACC_RDONLY, H5F_close_degree_t, H5F_mem_t, H5Fopen};
use hdf5_sys::h5fd::H5FDregister;
use hdf5_sys::h5i::hid_t;
use hdf5_sys::h5p::H5Pset_driver;
use positioned_io::ReadAt;

use self::abi::{Base, CLASS_VERSION, Class};
use self::widths::Widths;
use super::watch::Watch;

pub(super) const LOCKED: &str = "another program has it open for writing";

// What the library says that it is reading. It gives a heap of strings as raw data.
const SUPERBLOCK: c_int = H5F_mem_t::H5FD_MEM_SUPER as c_int;
const TREE_NODE: c_int = H5F_mem_t::H5FD_MEM_BTREE as c_int;
const HEADER: c_int = H5F_mem_t::H5FD_MEM_OHDR as c_int;

thread_local! {
    /// The file that this thread has asked the library to open.
    static OPENING: Cell<Option<Arc<Watch>>> = const { Cell::new(None) };
}

static DRIVER: LazyLock<hid_t> = LazyLock::new(|| {
    let class = Class {
        version: CLASS_VERSION,
        // HDF5 leaves 256 to 511 to drivers that are not published.
        value: 473,
        name: c"sparse-delta".as_ptr(),
        maxaddr: i64::MAX as haddr_t,
        fc_degree: H5F_close_degree_t::H5F_CLOSE_WEAK as c_int,
        terminate_to_sb_decode: [None; _],
        fapl_size: 0,
        fapl_get_to_free: [None; _],
        dxpl_size: 0,
        dxpl_copy_to_free: [None; _],
        open: open_file,
        close,
        cmp_to_free: [None; _],
        get_eoa,
        set_eoa,
        get_eof,
        get_handle: None,
        read,
        write,
        read_vector_to_truncate: [None; _],
        lock,
        unlock_to_ctl: [None; _],
        fl_map: [0; _],
    };
    // SAFETY: `Class` has the library's layout, and the library copies it. `open` holds the lock.
    unsafe { H5FDregister((&raw const class).cast()) }
});

/// Has the library open the file of `watch`, which is at `path`.
pub(super) fn open(path: &Path, watch: &Arc<Watch>) -> hdf5::Result<hdf5::File> {
    let name =
        CString::new(path.to_string_lossy().as_bytes()).map_err(|error| error.to_string())?;
    let access = FileAccess::try_new()?;
    OPENING.set(Some(watch.clone()));
    // SAFETY: the ids are of live objects, the lock is held, and the new id gets one owner.
    let file = hdf5::sync::sync(|| unsafe {
        h5check(H5Pset_driver(access.id(), *DRIVER, ptr::null()))?;
        hdf5::from_id(h5check(H5Fopen(name.as_ptr(), H5F_ACC_RDONLY, access.id()))?)
    });
    OPENING.set(None);
    file
}

#[repr(C)]
struct OpenFile {
    base: Base,
    watch: Arc<Watch>,
    /// The end of the addresses in use, which the library has its driver remember.
    end: haddr_t,
    widths: Widths,
}

impl OpenFile {
    /// # Safety
    ///
    /// `base` must be from `open_file` and not yet closed, and the library's lock must be held.
    unsafe fn at<'a>(base: *mut Base) -> &'a mut Self {
        // SAFETY: `base` is the first field of a live `OpenFile`, which no other thread is using.
        unsafe { &mut *base.cast() }
    }

    /// The library expects zeros past the end of the file.
    fn read(&mut self, kind: c_int, offset: u64, zeroed: &mut [u8]) -> io::Result<()> {
        let within = self.watch.len().saturating_sub(offset).min(zeroed.len() as u64);
        let bytes = &mut zeroed[..within as usize];
        self.watch.file().read_exact_at(offset, bytes)?;
        match kind {
            SUPERBLOCK => self.widths = Widths::in_superblock(bytes).unwrap_or(self.widths),
            TREE_NODE => group::check_node(bytes, self.widths)?,
            HEADER => group::check_header(bytes)?,
            _ => heap::check(self.watch.file(), offset, bytes, self.widths)?,
        }
        if self.watch.has_changed() {
            return Err(io::Error::other("the file has changed"));
        }
        Ok(())
    }
}

/// Makes `cause` the innermost reason of the library's error.
fn fail(cause: &str) -> herr_t {
    let cause = CString::new(cause).unwrap_or_default();
    // SAFETY: the strings outlive the call, the format takes one, and callbacks run under the lock.
    unsafe {
        H5Epush2(
            H5E_DEFAULT,
            c"driver".as_ptr(),
            c"sparse-delta".as_ptr(),
            0,
            *H5E_ERR_CLS,
            *H5E_VFL,
            *H5E_READERROR,
            c"%s".as_ptr(),
            cause.as_ptr(),
        );
    }
    -1
}

unsafe extern "C" fn open_file(name: *const c_char, _: c_uint, _: hid_t, _: haddr_t) -> *mut Base {
    // SAFETY: the library passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    // Any other file is one that an external link leads to.
    match OPENING.take().map_or_else(|| Watch::open(Path::new(&*name)), Ok) {
        Ok(watch) => {
            let file = OpenFile { base: Base::default(), watch, end: 0, widths: Widths::USUAL };
            Box::into_raw(Box::new(file)).cast()
        }
        Err(error) => {
            fail(&error.to_string());
            ptr::null_mut()
        }
    }
}

unsafe extern "C" fn close(base: *mut Base) -> herr_t {
    // SAFETY: the library closes what `open_file` gave it, once.
    let file = unsafe { Box::from_raw(base.cast::<OpenFile>()) };
    // A child process that shares the descriptor would keep the lock alive.
    _ = file.watch.file().unlock();
    0
}

unsafe extern "C" fn get_eoa(base: *mut Base, _: c_int) -> haddr_t {
    // SAFETY: the library passes an open file.
    unsafe { OpenFile::at(base) }.end
}

unsafe extern "C" fn set_eoa(base: *mut Base, _: c_int, end: haddr_t) -> herr_t {
    // SAFETY: the library passes an open file.
    unsafe { OpenFile::at(base) }.end = end;
    0
}

unsafe extern "C" fn get_eof(base: *mut Base, _: c_int) -> haddr_t {
    // SAFETY: the library passes an open file.
    unsafe { OpenFile::at(base) }.watch.len()
}

unsafe extern "C" fn read(
    base: *mut Base,
    kind: c_int,
    _: hid_t,
    offset: haddr_t,
    len: usize,
    buffer: *mut c_void,
) -> herr_t {
    // SAFETY: the library passes an open file and room for `len` bytes, which are initialised first.
    let outcome = unsafe {
        buffer.write_bytes(0, len);
        OpenFile::at(base).read(kind, offset, std::slice::from_raw_parts_mut(buffer.cast(), len))
    };
    outcome.map_or_else(|error| fail(&error.to_string()), |()| 0)
}

extern "C" fn write(_: *mut Base, _: c_int, _: hid_t, _: u64, _: usize, _: *mut c_void) -> herr_t {
    fail("the file is open for reading only")
}

/// The lock that the library's own driver takes, unless `HDF5_USE_FILE_LOCKING` says not to.
unsafe extern "C" fn lock(base: *mut Base, _: bool) -> herr_t {
    // SAFETY: the library passes an open file.
    match unsafe { OpenFile::at(base) }.watch.file().try_lock_shared() {
        Err(TryLockError::WouldBlock) => fail(LOCKED),
        // On a file system without locks, a change is still noticed.
        _ => 0,
    }
}
