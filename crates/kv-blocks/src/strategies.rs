//! Proptest strategies for this crate's inputs.

use std::ops::RangeInclusive;

use burn::tensor::Device;
use kindling_tensor::Buffer;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{FloatType, Geometry, Kv};

/// Small geometries, in each element type that `device` has.
pub fn geometry(device: &Device) -> impl Strategy<Value = Geometry> + use<> {
    let mut dtypes = vec![FloatType::F32, FloatType::F16, FloatType::BF16];
    dtypes.retain(|&dtype| device.supports_dtype(dtype));
    (1..=3usize, 1..=3usize, 1..=9usize, 1..=9usize, proptest::sample::select(dtypes)).prop_map(
        |(layers, kv_heads, key_dim, value_dim, dtype)| Geometry {
            layers,
            kv_heads,
            key_dim,
            value_dim,
            dtype,
        },
    )
}

/// Keys and values of any bits, NaN and subnormals among them.
pub fn kv(
    geometry: Geometry,
    tokens: RangeInclusive<usize>,
    device: &Device,
) -> impl Strategy<Value = Kv> + use<> {
    let device = device.clone();
    tokens.prop_flat_map(move |tokens| {
        let [keys, values] = geometry.shapes(tokens).map(|shape| {
            let device = device.clone();
            let len = geometry.dtype.bytes_in(&shape).expect("the geometry fits in memory");
            vec(any::<u8>(), len).no_shrink().prop_map(move |bytes| {
                let mut buffer = Buffer::new(len).expect("the geometry fits in memory");
                buffer.copy_from_slice(&bytes);
                buffer
                    .into_tensor(shape, geometry.dtype, &device)
                    .expect("the bytes fill the shape")
            })
        });
        (keys, values).prop_map(|(keys, values)| Kv { keys, values })
    })
}
