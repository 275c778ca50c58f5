//! Cargo, with few feature sets: each further set would build burn again.

use std::collections::HashSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, root, target_dir};
use crate::python::Venv;
use crate::workspace;

const EVERY_FEATURE: &str = "kindling-tests/hdf5,kindling-tests/ndarray,kindling-tests/s3,kindling-tests/wgpu,kindling-benches/hdf5,kindling-fuzz/hdf5";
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

/// The workspace but for xtask, with HDF5 and every backend but CUDA.
pub(crate) fn everything(subcommand: &str) -> Result<Command> {
    let mut cargo = with_cmake(subcommand)?;
    cargo.args(["--workspace", "--exclude", "xtask", "--features", EVERY_FEATURE]);
    Ok(cargo)
}

/// xtask apart, as its dependencies' features would have burn built again.
pub(crate) fn for_xtask(subcommand: &str) -> Result<Command> {
    let mut cargo = with_cmake(subcommand)?;
    cargo.args(["-p", "xtask"]);
    Ok(cargo)
}

/// Builds the demo, the benchmarks or a command: optimised, with HDF5 and `flex`.
pub(crate) fn release_binary(name: &str) -> Result<PathBuf> {
    let packages =
        ["demo", "kindling-benches", "kv-blocks", "setbpe", "sparse-delta", "token-count"];
    with_cmake("build")?
        .args(["--release", "--bin", name])
        .args(packages.map(|name| ["-p", name]).as_flattened())
        .args([
            "--features",
            "demo/hdf5,kindling-benches/hdf5,kindling-benches/peers,kv-blocks/cli,setbpe/cli",
        ])
        .run()?;
    Ok(target_dir().join("release").join(name))
}

/// The benchmarks with our crates and the `ndarray` backend optimised, on the rest of burn as the tests
/// use it: optimising all would take half an hour.
pub(crate) fn benchmarks_on_all_backends() -> Result<PathBuf> {
    let (mut cargo, crates) = (everything("build")?, workspace::crates()?);
    for name in crates
        .iter()
        .map(|package| package.name.as_str())
        .chain(["burn-ndarray", "kindling-benches"])
    {
        for setting in ["opt-level=3", "debug-assertions=false", "overflow-checks=false"] {
            cargo.args(["--config", &format!("profile.dev.package.{name}.{setting}")]);
        }
    }
    // With an example, features are resolved as for the tests.
    cargo.args(["--bin", "kindling-benches", "--example", "own_tier"]).run()?;
    Ok(target_dir().join("debug/kindling-benches"))
}

/// The crates that `cargo tree` says are built for its package.
pub(crate) fn count_dependencies(tree: &mut Command) -> Result<usize> {
    let listing = tree.args(["--edges", "normal,build", "--prefix", "none"]).text()?;
    let crates = listing.lines().skip(1).map(|line| line.split(' ').take(2).collect::<Vec<_>>());
    Ok(crates.collect::<HashSet<_>>().len())
}

pub(crate) fn with_cmake(subcommand: &str) -> Result<Command> {
    let mut cargo = plain(subcommand);
    prepare(&mut cargo)?.arg("--locked");
    Ok(cargo)
}

/// Lets a command build the workspace: in our target folder, and with a CMake that HDF5 accepts.
pub(crate) fn prepare(command: &mut Command) -> Result<&mut Command> {
    command.current_dir(root()).env("CARGO_TARGET_DIR", target_dir());
    let found =
        Command::new(env::var_os("CMAKE").unwrap_or("cmake".into())).arg("--version").capture();
    if !found.is_ok_and(|(_, banner)| is_new_enough(&banner)) {
        command.env("CMAKE", Venv::with("build")?.path("cmake"));
    }
    Ok(command)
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
