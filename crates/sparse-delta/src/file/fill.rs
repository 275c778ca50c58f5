//! What a dataset holds where nothing was written.

use hdf5::H5Type;
use hdf5::dataset::{AllocTime, FillTime, FillValue};
use hdf5::plist::DatasetCreate;

use super::element::{Element, Form};

pub(super) struct Fill {
    /// One element in the kernel's form: the fill value, or else zero, as fresh space in a file is.
    pub(super) blank: Vec<u8>,
    /// Whether HDF5 reads a missing chunk as that. Otherwise it has no value for one.
    is_defined: bool,
    /// Whether a chunk is made when it is first written, and not with its dataset.
    pub(super) is_allocated_by_writes: bool,
}

impl Fill {
    pub(super) fn of(creation: &DatasetCreate, form: Form) -> hdf5::Result<Self> {
        let is_defined = is_defined(creation)?;
        let blank = match form {
            _ if !is_defined => vec![0; form.size()],
            Form::F16 | Form::F32 => value_in::<f64>(creation, form)?,
            Form::U16 | Form::U32 => value_in::<i64>(creation, form)?,
        };
        let is_allocated_by_writes = creation.get_alloc_time()? == AllocTime::Incr;
        Ok(Self { blank, is_defined, is_allocated_by_writes })
    }

    /// The elements of `bytes`, in the kernel's form, that are not blank.
    pub(super) fn others<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        bytes.chunks_exact(self.blank.len()).filter(|&element| element != self.blank)
    }

    pub(super) fn is_all_of(&self, bytes: &[u8]) -> bool {
        self.others(bytes).next().is_none()
    }

    pub(super) fn is_zero(&self) -> bool {
        self.blank.iter().all(|&byte| byte == 0)
    }

    pub(super) fn is_defined_as_zero(&self) -> bool {
        self.is_defined && self.is_zero()
    }
}

/// Whether HDF5 has a value for what was never written.
pub(super) fn is_defined(creation: &DatasetCreate) -> hdf5::Result<bool> {
    Ok(creation.get_fill_time()? != FillTime::Never
        && creation.get_fill_value_defined()? != FillValue::Undefined)
}

/// Whether the writer chose that value, and so may have meant it for the whole dataset.
pub(super) fn is_chosen(creation: &DatasetCreate) -> hdf5::Result<bool> {
    Ok(is_defined(creation)? && creation.get_fill_value_defined()? == FillValue::UserDefined)
}

fn value_in<T: H5Type + bytemuck::Pod>(
    creation: &DatasetCreate,
    form: Form,
) -> hdf5::Result<Vec<u8>> {
    let value = creation.get_fill_value_as::<T>()?.unwrap_or(T::zeroed());
    let mut bytes = vec![0; form.size()];
    (Element::native::<T>(form)?.convert)(bytemuck::bytes_of(&value), &mut bytes);
    Ok(bytes)
}
