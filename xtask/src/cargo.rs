//! Cargo, with few feature sets: each further set would build burn again.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, root, target_dir};
use crate::python::Venv;

const EVERY_FEATURE: &str = "kindling-tests/hdf5,kindling-tests/ndarray,kindling-tests/s3,kindling-tests/wgpu,kindling-benches/hdf5";
/// What HDF5's build needs.
const OLDEST_CMAKE: [u32; 2] = [3, 26];

pub(crate) fn plain(subcommand: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root()).arg(subcommand);
    // `cargo run` set these for xtask. Build scripts watch them, and would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// The whole workspace, with HDF5 and every backend but CUDA.
pub(crate) fn everything(subcommand: &str) -> Result<Command> {
    let mut cargo = with_cmake(subcommand)?;
    cargo.args(["--workspace", "--features", EVERY_FEATURE]);
    if subcommand == "clippy" {
        cargo.args(["--features", "kindling-benches/peers"]);
    }
    Ok(cargo)
}

/// Builds the demo or the benchmarks, optimised, with HDF5 and `flex`.
pub(crate) fn release_binary(name: &str) -> Result<PathBuf> {
    with_cmake("build")?
        .args(["--release", "--bin", name])
        .args(
            ["demo", "kindling-benches", "sparse-delta", "token-count"]
                .map(|name| ["-p", name])
                .as_flattened(),
        )
        .args(["--features", "demo/hdf5,kindling-benches/hdf5,kindling-benches/peers"])
        .run()?;
    Ok(target_dir().join("release").join(name))
}

fn with_cmake(subcommand: &str) -> Result<Command> {
    let mut cargo = plain(subcommand);
    cargo.arg("--locked").env("CARGO_TARGET_DIR", target_dir());
    let found =
        Command::new(env::var_os("CMAKE").unwrap_or("cmake".into())).arg("--version").capture();
    if !found.is_ok_and(|(_, banner)| is_new_enough(&banner)) {
        cargo.env("CMAKE", Venv::with("build")?.path("cmake"));
    }
    Ok(cargo)
}

fn is_new_enough(banner: &str) -> bool {
    let version = banner.split_whitespace().nth(2).unwrap_or_default();
    version.split('.').map_while(|part| part.parse::<u32>().ok()).ge(OLDEST_CMAKE)
}

#[test]
fn cmake_versions_compare_as_numbers() {
    let versions = ["3.9.6", "3.25.1", "3.26.0", "4.0.1-rc2", ""];
    assert_eq!(
        versions.map(|version| is_new_enough(&format!("cmake version {version}\n"))),
        [false, false, true, true, false]
    );
}
