//! Checks each crate with no feature, and with each one alone.

use anyhow::{Context, Result};

use crate::process::Run;
use crate::{cargo, workspace};

pub(crate) fn run(names: &[String]) -> Result<()> {
    for package in workspace::named(&workspace::crates()?, names)? {
        for feature in [""].into_iter().chain(workspace::features(package)) {
            println!("{} --features {feature:?}", package.name);
            let mut check = cargo::with_cmake("clippy")?;
            check.args(["--quiet", "-p", &package.name, "--no-default-features"]);
            if feature == "cuda" {
                // CubeCL's build would download LLVM, which a type check has no use for.
                check.env("DOCS_RS", "1");
            }
            check
                .args(["--features", feature, "--", "-D", "warnings"])
                .run()
                .with_context(|| format!("{} with {feature:?} alone", package.name))?;
        }
    }
    Ok(())
}
