#![allow(unsafe_code, reason = "burn takes foreign memory only through an unsafe trait")]

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

use burn::tensor::{AllocationProperty, Bytes, DType, Device, Tensor, TensorData};
use burn_std::{AccessError, AccessPolicy, AllocationController};
use memmap2::MmapMut;

use crate::{Error, FloatType, check_fits, spares};

/// Shorter buffers come from the heap, which recycles them itself.
const MAPPED_FROM: usize = 256 << 10;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

// SAFETY: 64 bytes aligned to 64 have no padding, and any bits are valid.
unsafe impl bytemuck::Zeroable for CacheLine {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for CacheLine {}

enum Memory {
    Heap(Vec<CacheLine>),
    Mapped(MmapMut),
}

/// Host bytes, aligned to 64, that become a tensor without a copy.
///
/// A large buffer is recycled when it, or the tensor made from it, is dropped.
pub struct Buffer {
    memory: Memory,
    len: usize,
}

impl Buffer {
    /// `len` bytes that may hold an earlier buffer's contents: overwrite all of them.
    pub fn new(len: usize) -> Result<Self, Error> {
        let memory = if len < MAPPED_FROM {
            Memory::Heap(vec![CacheLine([0; 64]); len.div_ceil(64)])
        } else {
            let map = spares::take(len);
            Memory::Mapped(map.map_err(|cause| Error::OutOfMemory { bytes: len, cause })?)
        };
        Ok(Self { memory, len })
    }

    /// A buffer as long as a tensor of this shape and type.
    pub fn for_shape(shape: &[usize], dtype: FloatType) -> Result<Self, Error> {
        Self::new(dtype.bytes_in(shape).unwrap_or(usize::MAX))
    }

    /// A row-major tensor of these bytes on `device`, widened to f32 if the device lacks `dtype`.
    ///
    /// On `flex` the tensor lives in this very buffer, and in-place operations write to it.
    pub fn into_tensor<const D: usize>(
        self,
        shape: [usize; D],
        dtype: FloatType,
        device: &Device,
    ) -> Result<Tensor<D>, Error> {
        if dtype.bytes_in(&shape) != Some(self.len) {
            return Err(Error::WrongLength { bytes: self.len, shape: shape.into(), dtype });
        }
        let (buffer, dtype): (Self, DType) =
            if dtype == FloatType::F32 || device.supports_dtype(dtype) {
                (self, dtype.into())
            } else {
                let mut wide = Self::for_shape(&shape, FloatType::F32)?;
                dtype.widen(&self, bytemuck::cast_slice_mut(&mut wide));
                (wide, FloatType::F32.into())
            };
        let len = buffer.len;
        check_fits(device, &shape, dtype)?;
        // SAFETY: all `len` bytes of a buffer are initialised.
        let bytes = unsafe { Bytes::from_controller(Box::new(Lent(buffer)), len) };
        Ok(Tensor::from_data(TensorData::from_bytes(bytes, shape, dtype), (device, dtype)))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Heap(lines) => &bytemuck::cast_slice(lines)[..self.len],
            Memory::Mapped(map) => &map[..self.len],
        }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Heap(lines) => &mut bytemuck::cast_slice_mut(lines)[..self.len],
            Memory::Mapped(map) => &mut map[..self.len],
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Memory::Mapped(map) = std::mem::replace(&mut self.memory, Memory::Heap(Vec::new())) {
            spares::give_back(map);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Buffer").field("len", &self.len).finish_non_exhaustive()
    }
}

/// A buffer in burn's hands.
struct Lent(Buffer);

impl AllocationController for Lent {
    fn alloc_align(&self) -> usize {
        // Less than the truth: burn gives a copy the same alignment, and panics past this one.
        align_of::<u128>()
    }

    fn property(&self) -> AllocationProperty {
        AllocationProperty::Native
    }

    fn memory(&self, _: AccessPolicy) -> Result<&[MaybeUninit<u8>], AccessError> {
        // SAFETY: the same bytes, as a type with the same layout that promises less.
        Ok(unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len) })
    }

    unsafe fn memory_mut(
        &mut self,
        _: AccessPolicy,
    ) -> Result<&mut [MaybeUninit<u8>], AccessError> {
        // SAFETY: as in `memory`; the trait forbids the caller to write uninitialised bytes.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len) })
    }
}
