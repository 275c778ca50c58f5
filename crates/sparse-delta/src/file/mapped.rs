//! A contiguous dataset, used where it lies in the file.

#![allow(unsafe_code, reason = "a batch uses a fifth of its cells' bytes, in 600-byte pieces")]

use std::fs;

use bytemuck::Pod;
use hdf5::{Dataset, H5Type};
use memmap2::{Mmap, MmapOptions};

pub(super) struct Mapped(Mmap);

impl Mapped {
    /// `None` unless the dataset is `len` elements of `T`, aligned, in one piece of `file` itself.
    pub(super) fn new<T: H5Type>(file: &fs::File, dataset: &Dataset, len: usize) -> Option<Self> {
        let (offset, bytes) = (dataset.offset()?, len.checked_mul(size_of::<T>())?);
        let is_usable = dataset.dtype().ok()?.is::<T>()
            && dataset.storage_size() == bytes as u64
            && offset.is_multiple_of(align_of::<T>() as u64)
            && offset.checked_add(bytes as u64)? <= file.metadata().ok()?.len();
        if !is_usable {
            return None;
        }
        // SAFETY: a batch's result is dropped if the file changed meanwhile, and the kernel indexes
        // nothing unchecked with what it reads. Truncation in mid-batch is a stated limit.
        unsafe { MmapOptions::new().offset(offset).len(bytes).map(file) }.ok().map(Self)
    }

    pub(super) fn as_slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }
}
