//! Whether a version says what changed in the API, as cargo-semver-checks sees it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::Package;
use cargo_metadata::semver::{Version, VersionReq};

use crate::process::{Run, target_dir};
use crate::{cargo, workspace};

const TOOL: &str = "cargo-semver-checks";
const TOOL_VERSION: &str = "0.51.0";
/// These add nothing to an API, and take long to build.
const UNCHECKED_FEATURES: [&str; 4] = ["cli", "cuda", "ndarray", "wgpu"];

/// Whether Cargo would give `newer` to those who asked for `older`.
pub(super) fn is_compatible(older: &Version, newer: &Version) -> bool {
    VersionReq::parse(&older.to_string()).is_ok_and(|asked| asked.matches(newer))
}

pub(super) fn check(package: &Package, last_tag: &str) -> Result<()> {
    let features =
        workspace::features(package).filter(|feature| !UNCHECKED_FEATURES.contains(feature));
    let mut check = Command::new(install()?);
    cargo::prepare(&mut check)?
        .args(["semver-checks", "-p", &package.name, "--baseline-rev", last_tag])
        .arg("--default-features")
        .args(features.flat_map(|feature| ["--features", feature]))
        .run()
        .with_context(|| format!("its API is not shown to suit version {}", package.version))
}

fn install() -> Result<PathBuf> {
    let tools = target_dir().join("tools");
    // Unoptimised, it builds in a third of the time and is fast enough.
    cargo::plain("install")
        .args([TOOL, "--version", TOOL_VERSION, "--locked", "--debug", "--quiet", "--root"])
        .arg(&tools)
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .env_remove("CARGO_TARGET_DIR")
        .run()?;
    Ok(tools.join("bin").join(TOOL))
}
