//! kv-blocks through its public API.

mod command;
mod compose;
mod eng_files;
mod eviction;
mod folders;
mod pool;
mod store;

use burn::tensor::{DType, Device, Tensor, TensorData};
use kv_blocks::Kv;
use proptest::test_runner::{Config, RngSeed, TestRunner};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

/// Keys that count up from 0 and values that count down.
fn counting(shape: [usize; 4], device: &Device) -> Kv {
    let numbers = (0..shape.iter().product()).map(|n: usize| n as f32).collect();
    let keys = Tensor::<4>::from_data(TensorData::new(numbers, shape), device);
    Kv { values: keys.clone().neg(), keys }
}

fn bits(kv: &Kv) -> [(DType, [usize; 4], Vec<u8>); 2] {
    [&kv.keys, &kv.values]
        .map(|side| (side.dtype(), side.dims(), side.to_data().as_bytes().to_vec()))
}
