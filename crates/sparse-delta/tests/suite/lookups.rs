use burn::tensor::{DType, Device, Tensor};
use kindling_tensor::test_on_backends;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use sparse_delta::{
    Attention, Entries, Error, Features, Genes, Normalization, RawFeatures, RowSource, Rows, Shape,
    Table, strategies,
};

use crate::{
    SMALL, both_forms, identity, look_up_small, model, numbers, runner, small, small_attention,
};

test_on_backends!(tensors_arrive_on_the_callers_device);

fn selects_as_the_model_does(cases: u32, shapes: impl Strategy<Value = Shape>) {
    let inputs = shapes.prop_flat_map(|shape| {
        let pairs = vec((0..shape.cells, 0..shape.cells), 1..7);
        let top_k = prop_oneof![1..=shape.genes.div_ceil(8), 1..=shape.genes];
        (Just(shape), strategies::entries(shape), pairs, vec(0..shape.genes, 1..12), top_k)
    });
    let check = |(shape, entries, pairs, genes, top_k): (
        Shape,
        Entries<'static>,
        Vec<_>,
        Vec<_>,
        usize,
    )| {
        let attention = Attention::from_arrays(shape, entries.clone()).unwrap();
        let features = RawFeatures::new(attention, identity(shape.genes), top_k).unwrap();
        let found = numbers(features.lookup(&pairs, &genes, &Device::flex()).unwrap());
        let jobs = pairs.iter().flat_map(|&pair| genes.iter().map(move |&gene| (pair, gene)));
        for ((pair, gene), found) in jobs.zip(found.chunks(shape.genes)) {
            prop_assert_eq!(found, model::differences(shape, &entries, pair, gene, top_k));
        }
        Ok(())
    };
    runner(cases).run(&inputs, check).unwrap();
}

#[test]
fn selection_across_vector_widths() {
    selects_as_the_model_does(150, strategies::shape(Shape { cells: 3, genes: 70, stored: 40 }));
}

#[test]
fn selection_in_long_rows() {
    selects_as_the_model_does(8, Just(Shape { cells: 2, genes: 260, stored: 200 }));
}

#[test]
fn the_columns_of_zeros_change_nothing() {
    for stored in [2, 7, 16, 33, 70] {
        let shape = Shape { stored, ..SMALL };
        let values: Vec<_> =
            (0..15 * stored).map(|at| [0.5, 0.0, 0.25, -0.0, 2.0][at % 7 % 5]).collect();
        let padded_with = |padding| {
            let column = |(at, &value)| if value == 0.0 { padding } else { at as u32 * 3 % 5 };
            let columns: Vec<_> = values.iter().enumerate().map(column).collect();
            both_forms(&values, &columns).map(|entries| {
                look_up_small(Attention::from_arrays(shape, entries).unwrap()).unwrap()
            })
        };
        assert_eq!(padded_with(5), padded_with(0));
        assert_eq!(padded_with(u32::MAX), padded_with(0));
    }
}

fn random_features(width: usize) -> (RawFeatures, Entries<'static>, Vec<f32>) {
    let shape = Shape { cells: 6, genes: 50, stored: 24 };
    let inputs = (strategies::entries(shape), vec(-1.0..1f32, shape.genes * width));
    let (entries, table) = inputs.new_tree(&mut runner(1)).unwrap().current();
    let attention = Attention::from_arrays(shape, entries.clone()).unwrap();
    (RawFeatures::new(attention, Table::new(&table, width).unwrap(), 7).unwrap(), entries, table)
}

#[test]
fn projection_at_widths_around_a_tile() {
    for width in [1, 17, 63, 64, 65, 200] {
        let (features, entries, table) = random_features(width);
        let found = numbers(features.lookup(&[(4, 1)], Genes::All, &Device::flex()).unwrap());
        for (gene, found) in found.chunks(width).enumerate() {
            let weights =
                model::differences(features.attention().shape(), &entries, (4, 1), gene, 7);
            for (column, found) in found.iter().enumerate() {
                let expected: f32 = weights
                    .iter()
                    .zip(table.chunks(width))
                    .map(|(weight, row)| weight * row[column])
                    .sum();
                assert!((found - expected).abs() < 1e-5, "width {width}: {found} for {expected}");
            }
        }
    }
}

#[test]
fn a_feature_has_the_same_bits_in_any_batch_and_on_any_threads() {
    let on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            random_features(5)
                .0
                .normalize(Normalization { pairs: 400, ..Default::default() })
                .unwrap()
        })
    };
    let features = on_threads(3);
    assert_eq!(features.statistics(), on_threads(1).statistics());

    let pairs: Vec<_> = (0..150).map(|n| (n % 6, n / 6 % 6)).collect();
    let together = numbers(features.lookup(&pairs, Genes::All, &Device::flex()).unwrap());
    for (job, together) in together.chunks(5).enumerate().step_by(37) {
        let alone = features.lookup(&[pairs[job / 50]], &[job % 50], &Device::flex()).unwrap();
        assert_eq!(numbers(alone), together);
    }
}

#[test]
fn normalising_applies_the_statistics() {
    let settings = Normalization { target_std: 0.5, pairs: 30, seed: 3 };
    let features = random_features(3).0.normalize(settings).unwrap();
    let raw = numbers(features.raw().lookup(&[(0, 5)], &[9], &Device::flex()).unwrap());
    let normalised = numbers(features.lookup(&[(0, 5)], &[9], &Device::flex()).unwrap());
    let (mean, variance) = (features.statistics().mean(), features.statistics().variance());
    for column in 0..3 {
        let expected = (raw[column] - mean[column]) / (variance[column].sqrt() + 1e-6) * 0.5;
        assert!((normalised[column] - expected).abs() < 1e-5);
    }
}

fn tensors_arrive_on_the_callers_device(device: &Device) {
    let table = Table::from_tensor(&Tensor::eye(SMALL.genes, device)).unwrap();
    let attention = small_attention().with_cell_names(["a", "b", "c"]).unwrap();
    let features = RawFeatures::new(attention, table, 3).unwrap();
    let expected = &look_up_small(small_attention()).unwrap()[..50];
    for device in [device.clone(), device.clone().autodiff()] {
        let tensor = features.lookup(&[("a", "b"), ("c", "a")], Genes::All, &device).unwrap();
        assert_eq!((tensor.dims(), tensor.dtype()), ([2, 5, 5], DType::F32));
        assert_eq!((tensor.is_autodiff(), tensor.device()), (device.is_autodiff(), device));
        assert_eq!(numbers(tensor), expected);
    }
    assert_eq!(features.lookup(&[(0, 1)], &[], device).unwrap().dims(), [1, 0, 5]);
    assert_eq!(features.lookup(&[(0, 1); 0], Genes::All, device).unwrap().dims(), [0, 5, 5]);
}

#[test]
fn a_source_of_ones_own() {
    struct Copying;
    impl RowSource for Copying {
        fn shape(&self) -> Shape {
            SMALL
        }
        fn rows(&self, cell: usize, genes: &[usize]) -> Result<Rows<'_>, Error> {
            assert!(genes.is_sorted_by(|a, b| a < b));
            let (values, columns) = small();
            let wanted = genes
                .iter()
                .flat_map(|gene| ((cell * SMALL.genes + gene) * SMALL.stored..).take(SMALL.stored));
            let (values, columns): (Vec<_>, Vec<_>) =
                wanted.map(|at| (values[at], columns[at])).unzip();
            let [narrow, _] = both_forms(&values, &columns);
            Ok(Rows::Requested(narrow))
        }
    }
    assert_eq!(
        look_up_small(Attention::from_source(Copying).unwrap()).unwrap(),
        look_up_small(small_attention()).unwrap()
    );
}

#[test]
fn columns_past_sixteen_bits() {
    let shape = Shape { cells: 2, genes: 70_000, stored: 1 };
    let columns = (0..140_000).map(|at| if at < 70_000 { 65_536 } else { 69_999 }).collect();
    let attention =
        Attention::from_arrays(shape, Entries::F32 { values: vec![0.5; 140_000].into(), columns })
            .unwrap();
    let table = Table::new(&(0..70_000).map(|gene| gene as f32).collect::<Vec<_>>(), 1).unwrap();
    let feature = |top_k| {
        let features = RawFeatures::new(attention.clone(), table.clone(), top_k).unwrap();
        numbers(features.lookup(&[(0, 1)], &[69_000], &Device::flex()).unwrap())[0]
    };
    assert_eq!([feature(1), feature(2)], [-32_768.0, 2_231.5]);
}

const _: fn(Features) -> Box<dyn Send + Sync> = |features| Box::new(features);
