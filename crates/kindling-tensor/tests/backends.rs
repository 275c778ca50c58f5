//! Buffers and views, on every backend.

use burn::tensor::{DType, Device, Tensor, TensorData};
use half::{bf16, f16};
use kindling_tensor::{Backend, Buffer, Error, FloatType, HostView, test_on_backends};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

test_on_backends!(
    views_read_what_burn_reads,
    buffers_keep_their_values,
    tensors_are_writable,
    a_shared_tensor_is_copied_on_write
);

fn a_shared_tensor_is_copied_on_write(device: &Device) {
    for len in [4, 1 << 17] {
        let mut buffer = Buffer::for_shape(&[len], FloatType::F32).unwrap();
        buffer.fill(0);
        let original = buffer.into_tensor([len], FloatType::F32, device).unwrap();
        let changed = original.clone().slice_fill(burn::tensor::s![0], 1.0);
        let sums = [original, changed].map(|tensor| tensor.sum().into_scalar::<f32>());
        assert_eq!(sums, [0.0, 1.0]);
    }
}

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_a_tensor_past_the_buffer_limit_is_refused() {
    let device = Backend::Wgpu.device().unwrap();
    let len = kindling_tensor::buffer_limit(&device).unwrap() as usize / 4 + 1;
    for device in [device.clone(), device.autodiff()] {
        let buffer = Buffer::for_shape(&[len], FloatType::F32).unwrap();
        let outcome = buffer.into_tensor([len], FloatType::F32, &device);
        assert!(matches!(outcome, Err(Error::TooLargeForDevice { .. })));
    }
}

fn counting(shape: [usize; 3], device: &Device) -> Tensor<3> {
    let values = (0..shape.iter().product()).map(|n: usize| n as f32).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

fn views_read_what_burn_reads(device: &Device) {
    let orders = Just(vec![0, 1, 2]).prop_shuffle();
    let cases = ([2..5usize, 2..5, 2..5], orders, any::<[bool; 3]>());
    let check = |(shape, order, [flip, narrow, autodiff]): ([usize; 3], Vec<isize>, [bool; 3])| {
        let device = if autodiff { device.clone().autodiff() } else { device.clone() };
        let mut tensor = counting(shape, &device).permute([order[0], order[1], order[2]]);
        if flip {
            tensor = tensor.flip([1]);
        }
        if narrow {
            tensor = tensor.narrow(1, 1, 1);
        }
        let view = HostView::read(&tensor).unwrap();
        let expected = tensor.to_data();
        let mut copied = vec![0; expected.as_bytes().len()];
        let rows = view.shape()[0];
        for (row, to) in copied.chunks_mut(expected.as_bytes().len() / rows).enumerate() {
            view.copy_to(&[row], to);
            prop_assert!(view.bytes_at(&[row]).is_none_or(|bytes| bytes == to));
        }
        prop_assert_eq!(&copied, expected.as_bytes());
        prop_assert!(view.as_bytes().is_none_or(|bytes| bytes == copied));
        Ok(())
    };
    TestRunner::deterministic().run(&cases, check).unwrap();
}

fn buffers_keep_their_values(device: &Device) {
    let values = [0.0f32, -1.5, 0.25, 96.0];
    let encodings = [
        (FloatType::F32, bytemuck::cast_slice(&values).to_vec()),
        (FloatType::F16, bytemuck::cast_slice(&values.map(f16::from_f32)).to_vec()),
        (FloatType::BF16, bytemuck::cast_slice(&values.map(bf16::from_f32)).to_vec()),
    ];
    for (dtype, bytes) in encodings {
        let mut buffer = Buffer::new(bytes.len()).unwrap();
        buffer.copy_from_slice(&bytes);
        let tensor = buffer.into_tensor([2, 2], dtype, device).unwrap();
        let expected = if device.supports_dtype(dtype) { dtype.into() } else { DType::F32 };
        assert_eq!((tensor.dtype(), &tensor.device()), (expected, device));
        assert_eq!(tensor.try_into_vec_as::<f32>().unwrap(), values);
    }
}

fn tensors_are_writable(device: &Device) {
    let mut buffer = Buffer::new(1 << 19).unwrap();
    bytemuck::cast_slice_mut(&mut buffer).fill(2.0f32);
    let tensor = buffer.into_tensor([1 << 17], FloatType::F32, device).unwrap();
    assert_eq!((tensor + 1.0).try_into_vec_as::<f32>().unwrap(), [3.0; 1 << 17]);
}

#[test]
fn flex_works_in_the_buffer_and_then_recycles_it() {
    let elements = 777_000;
    let mut buffer = Buffer::new(elements * 4).unwrap();
    buffer.fill(0);
    let address = buffer.as_ptr();
    let device = Backend::Flex.device().unwrap();
    let tensor = buffer.into_tensor([elements], FloatType::F32, &device).unwrap() + 1.0;
    let view = HostView::in_place(&tensor).unwrap();
    assert_eq!(view.as_bytes().unwrap().as_ptr(), address);
    drop((tensor, view));
    assert_eq!(Buffer::new(elements * 4).unwrap()[..4], 1f32.to_ne_bytes());
}

#[test]
fn a_view_of_a_larger_tensor_is_not_compact() {
    let whole = counting([4, 3, 2], &Backend::Flex.device().unwrap());
    let is_compact = |tensor: &Tensor<3>| HostView::in_place(tensor).unwrap().is_compact();
    assert!(is_compact(&whole));
    assert!(!is_compact(&whole.clone().narrow(0, 0, 2)));
    assert!(!is_compact(&whole.swap_dims(0, 1)));
}

#[test]
fn bad_requests_are_errors() {
    let device = Backend::Flex.device().unwrap();
    let short = Buffer::new(12).unwrap().into_tensor([2, 2], FloatType::F32, &device);
    assert!(matches!(short, Err(Error::WrongLength { bytes: 12, .. })));
    let huge = Buffer::for_shape(&[1 << 40, 1 << 40], FloatType::F16);
    assert!(matches!(huge, Err(Error::OutOfMemory { .. })));
    let doubles = Tensor::<1>::zeros([2], (&device, DType::F64));
    assert!(matches!(HostView::read(&doubles), Err(Error::UnsupportedType(DType::F64))));
}
