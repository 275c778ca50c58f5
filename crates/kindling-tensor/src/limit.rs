//! How large a tensor a device can hold.

use burn::tensor::{DType, Device};

use crate::Error;

/// Fails if a tensor of this shape and type is past the limit of one buffer on `device`. burn would make
/// such a tensor without complaint, and fail where it is next read.
///
/// A GPU's limit is known with this crate's feature `wgpu` or `cuda`.
pub fn check_fits(device: &Device, shape: &[usize], dtype: impl Into<DType>) -> Result<(), Error> {
    let bytes = shape.iter().fold(dtype.into().size(), |bytes, &len| bytes.saturating_mul(len));
    match buffer_limit(device) {
        Some(limit) if bytes as u64 > limit => Err(Error::TooLargeForDevice { bytes, limit }),
        _ => Ok(()),
    }
}

/// The most bytes that one tensor on `device` may take, if it is a GPU.
pub fn buffer_limit(device: &Device) -> Option<u64> {
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    if let burn::backend::DispatchDevice::Cube(gpu) =
        device.clone().without_autodiff().as_dispatch()
    {
        return Some(gpu.client().properties().memory.max_page_size);
    }
    let _ = device;
    None
}
