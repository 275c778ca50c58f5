//! For a string or a list of any length, a file holds a descriptor: its length, and its place in a heap.
//! The library clears memory for that length before it compares it with the heap, and so a garbled one
//! costs many gigabytes. We read the descriptors first, by a conversion that leaves them as they are.

use std::ffi::c_void;
use std::sync::LazyLock;

use hdf5::plist::file_create::Sizeof;
use hdf5::types::VarLenUnicode;
use hdf5::{Container, Datatype, h5check};
use hdf5_sys::h5::{H5free_memory, herr_t};
use hdf5_sys::h5a::H5Aread;
use hdf5_sys::h5d::H5Dread;
use hdf5_sys::h5i::{H5I_type_t, hid_t};
use hdf5_sys::h5p::H5P_DEFAULT;
use hdf5_sys::h5s::H5S_ALL;
use hdf5_sys::h5t::{self, H5T_cdata_t, H5T_class_t, H5T_cmd_t, H5T_pers_t};

/// Of one string or list, and of the descriptors that are checked at once.
const MOST_BYTES: u64 = 1 << 28;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Descriptor {
    len: [u8; 4],
    heap: [u8; 8],
    index: [u8; 4],
}

/// An opaque type, as which any type of variable length can be read. Take the library's lock first.
static DESCRIPTOR: LazyLock<hdf5::Result<Datatype>> = LazyLock::new(|| {
    let descriptor = Datatype::opaque(size_of::<Descriptor>())?;
    let string = Datatype::from_type::<VarLenUnicode>()?;
    // SAFETY: the ids are of live types, the library copies the strings, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        let name = c"sparse-delta descriptor".as_ptr();
        h5check(h5t::H5Tset_tag(descriptor.id(), name))?;
        let soft = H5T_pers_t::H5T_PERS_SOFT;
        h5check(h5t::H5Tregister(soft, name, string.id(), descriptor.id(), Some(leave_as_is)))
    })?;
    Ok(descriptor)
});

extern "C" fn leave_as_is(
    from: hid_t,
    to: hid_t,
    step: *mut H5T_cdata_t,
    _: usize,
    _: usize,
    _: usize,
    _: *mut c_void,
    _: *mut c_void,
    _: hid_t,
) -> herr_t {
    // SAFETY: the library passes its state, and at the first step two live types.
    let is_refused = unsafe {
        (*step).command == H5T_cmd_t::H5T_CONV_INIT
            && h5t::H5Tget_size(from) != h5t::H5Tget_size(to)
    };
    -herr_t::from(is_refused)
}

/// Fails if a descriptor in this dataset or attribute points past the end of its file.
pub(super) fn check(container: &Container) -> hdf5::Result<()> {
    let Some(dtype) = descriptors_of(&container.dtype()?)? else { return Ok(()) };
    let file = container.file()?;
    let bytes = container.size().saturating_mul(dtype.size());
    if bytes as u64 > MOST_BYTES || file.fcpl()?.sizes().sizeof_addr != Sizeof::Bytes8 {
        return Ok(());
    }
    let mut descriptors: Vec<Descriptor> = bytemuck::zeroed_vec(bytes / size_of::<Descriptor>());
    let buffer = descriptors.as_mut_ptr().cast();
    // SAFETY: the ids are of live objects, `descriptors` has room for every element, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        h5check(match container.id_type() {
            H5I_type_t::H5I_ATTR => H5Aread(container.id(), dtype.id(), buffer),
            _ => H5Dread(container.id(), dtype.id(), H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer),
        })
    })?;

    let file_len = file.size();
    for descriptor in descriptors {
        let len = u64::from(u32::from_le_bytes(descriptor.len));
        if len > MOST_BYTES || u64::from_le_bytes(descriptor.heap).saturating_add(len) > file_len {
            return Err("the length or the place of a string is damaged".into());
        }
    }
    Ok(())
}

/// A type that picks the descriptors out of `dtype` and packs them, if it has any.
fn descriptors_of(dtype: &Datatype) -> hdf5::Result<Option<Datatype>> {
    // SAFETY: the id is of a live type, the lock is held, and `lens` has room for HDF5's most axes.
    hdf5::sync::sync(|| unsafe {
        let descriptor = DESCRIPTOR.clone()?;
        Ok(match h5t::H5Tget_class(dtype.id()) {
            H5T_class_t::H5T_VLEN => Some(descriptor),
            H5T_class_t::H5T_STRING if h5t::H5Tis_variable_str(dtype.id()) > 0 => Some(descriptor),
            H5T_class_t::H5T_COMPOUND => descriptors_of_members(dtype)?,
            H5T_class_t::H5T_ARRAY => {
                let Some(item) = descriptors_of(&dtype.base()?)? else { return Ok(None) };
                let mut lens = [0; 32];
                let axes = h5check(h5t::H5Tget_array_dims2(dtype.id(), lens.as_mut_ptr()))?;
                Some(hdf5::from_id(h5t::H5Tarray_create2(item.id(), axes as _, lens.as_ptr()))?)
            }
            _ => None,
        })
    })
}

fn descriptors_of_members(compound: &Datatype) -> hdf5::Result<Option<Datatype>> {
    // SAFETY: the ids are of live types, each new one gets one owner, each name is freed after its
    // use, and the lock is held.
    hdf5::sync::sync(|| unsafe {
        let packed: Datatype = hdf5::from_id(h5t::H5Tcreate(H5T_class_t::H5T_COMPOUND, 1))?;
        let mut size = 0;
        for index in 0..h5check(h5t::H5Tget_nmembers(compound.id()))? as u32 {
            let member = hdf5::from_id(h5t::H5Tget_member_type(compound.id(), index))?;
            let Some(member) = descriptors_of(&member)? else { continue };
            h5check(h5t::H5Tset_size(packed.id(), size + member.size()))?;
            let name = h5t::H5Tget_member_name(compound.id(), index);
            let inserted = h5check(h5t::H5Tinsert(packed.id(), name, size, member.id()));
            H5free_memory(name.cast());
            inserted?;
            size += member.size();
        }
        Ok((size > 0).then_some(packed))
    })
}
