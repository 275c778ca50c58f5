//! The product on each backend. xtask runs these again with burn's fusion on.

use burn::tensor::{Device, Tensor, TensorData};
use kindling_tensor::test_on_backends;
use sparse_delta::{Attention, Entries, Genes, Normalization, RawFeatures, Shape, Table};

test_on_backends!(
    products_and_gradients_are_those_of_plain_operations,
    standardised_features_are_the_same_on_any_device
);

fn waves(len: usize) -> Vec<f32> {
    (0..len).map(|at| (at as f32 * 0.7).sin()).collect()
}

fn random_features(width: usize) -> RawFeatures {
    let shape = Shape { cells: 4, genes: 37, stored: 9 };
    let entries = Entries::F32 {
        values: waves(4 * 37 * 9).into(),
        columns: (0..4 * 37 * 9).map(|at| at * at / 7 % 37).collect(),
    };
    RawFeatures::new(
        Attention::from_arrays(shape, entries).unwrap(),
        Table::new(&waves(37 * width), width).unwrap(),
        6,
    )
    .unwrap()
}

fn assert_close<const D: usize>(ours: Tensor<D>, expected: Tensor<D>) {
    assert_eq!(ours.dims(), expected.dims());
    let [ours, expected] = [ours, expected].map(|tensor| tensor.try_into_vec_as::<f32>().unwrap());
    let scale = expected.iter().fold(0f32, |largest, value| largest.max(value.abs()));
    assert!(scale > 0.0 && ours.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-5 * scale));
}

fn products_and_gradients_are_those_of_plain_operations(device: &Device) {
    let (device, pairs) = (&device.clone().autodiff(), [(0, 1), (2, 2), (3, 1)]);
    // With many rows, the gradient is summed in parts.
    for (width, repeats) in [(1, 1), (6, 16), (68, 1), (130, 11)] {
        let (genes, count) = ([5, 36, 0, 5, 11].repeat(repeats), 5 * repeats);
        let features = random_features(width);
        let selection = features.select(&pairs, &genes).unwrap();
        // Transposed and scaled, so that the operation meets strides and has neighbours to fuse with.
        let leaf = Tensor::<2>::from_data(TensorData::new(waves(width * 37), [width, 37]), device)
            .require_grad();
        let table = leaf.clone().transpose() * 2.0;
        let rows = table
            .clone()
            .select(0, selection.columns(device).flatten(0, 2))
            .reshape([3, count, 6, width]);
        let plain = (rows * selection.weights(device).unsqueeze_dim(3))
            .sum_dim(2)
            .reshape([3, count, width]);
        let ours = selection.project(&(leaf.clone().transpose() * 2.0)).unwrap();
        assert_close(ours.clone(), plain.clone());
        let gradient = |features: Tensor<3>| {
            leaf.grad(&features.swap_dims(0, 2).sin().sum().backward()).unwrap()
        };
        assert_close(gradient(ours), gradient(plain));

        let nothing = features
            .select(&pairs[1..2], &genes)
            .unwrap()
            .project(&(leaf.clone().transpose() * 2.0))
            .unwrap();
        assert_eq!(gradient(nothing).abs().sum().into_scalar::<f32>(), 0.0);
        assert!(selection.project(&leaf).is_err());
    }
}

fn standardised_features_are_the_same_on_any_device(device: &Device) {
    for width in [3, 130, 256] {
        let features = random_features(width)
            .normalize(Normalization { pairs: 20, ..Normalization::default() })
            .unwrap();
        let on = |device: &Device| features.lookup(&[(0, 1), (3, 2)], Genes::All, device).unwrap();
        assert_close(on(device) + 1.0, on(&Device::flex()) + 1.0);
        assert!(on(&device.clone().autodiff()).is_autodiff());
    }
}
