//! sparse-delta through its public API.

#[cfg(feature = "hdf5")]
mod damage;
#[cfg(feature = "hdf5")]
mod files;
#[cfg(feature = "hdf5")]
mod formats;
#[cfg(feature = "hdf5")]
mod layouts;
mod lookups;
mod model;
mod refusals;
mod saved;
mod training;
#[cfg(feature = "hdf5")]
mod unwritten;
#[cfg(feature = "hdf5")]
mod writing;

use burn::tensor::{Device, Tensor};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sparse_delta::{Attention, Entries, Genes, RawFeatures, Shape, Table, f16};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

fn numbers(tensor: Tensor<3>) -> Vec<f32> {
    tensor.try_into_vec_as().unwrap()
}

/// With this table, a feature is its row's selected differences themselves.
fn identity(genes: usize) -> Table {
    let values: Vec<_> = (0..genes * genes).map(|at| f32::from(at / genes == at % genes)).collect();
    Table::new(&values, genes).unwrap()
}

const SMALL: Shape = Shape { cells: 3, genes: 5, stored: 2 };

/// Values and columns of shape [`SMALL`] that every element type holds exactly.
fn small() -> (Vec<f32>, Vec<u32>) {
    (0..30u32).map(|n| ((n * 7 % 11 + 1) as f32 / 16.0, n * n % 7 % 5)).unzip()
}

fn both_forms(values: &[f32], columns: &[u32]) -> [Entries<'static>; 2] {
    [
        Entries::F16 {
            values: values.iter().copied().map(f16::from_f32).collect(),
            columns: columns.iter().map(|&column| column as u16).collect(),
        },
        Entries::F32 { values: values.to_vec().into(), columns: columns.to_vec().into() },
    ]
}

fn small_attention() -> Attention {
    let (values, columns) = small();
    Attention::from_arrays(SMALL, Entries::F32 { values: values.into(), columns: columns.into() })
        .unwrap()
}

fn look_up_small(attention: Attention) -> Result<Vec<f32>, sparse_delta::Error> {
    let features = RawFeatures::new(attention, identity(SMALL.genes), 3)?;
    let all = features.lookup(&[(0, 1), (2, 0)], Genes::All, &Device::flex())?;
    let some = features.lookup(&[(1, 2)], &[3, 1, 3], &Device::flex())?;
    Ok([numbers(all), numbers(some)].concat())
}
