//! How large a tensor a device can hold.

use burn::tensor::Device;

use crate::Error;

/// Fails if a tensor of so many bytes is past the limit of one buffer on `device`. burn would make such a
/// tensor without complaint, and fail where it is next read.
///
/// A GPU's limit is known with this crate's feature `wgpu` or `cuda`.
pub fn check_fits(device: &Device, bytes: usize) -> Result<(), Error> {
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
