//! setbpe through its public API.

mod codec;
#[cfg(feature = "cli")]
mod command;
mod formats;
mod model;
mod refusals;
mod training;

use proptest::test_runner::{Config, RngSeed, TestRunner};

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}
