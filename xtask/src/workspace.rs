//! The published crates, as Cargo's metadata has them.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cargo_metadata::{Dependency, DependencyKind, MetadataCommand, Package, semver::VersionReq};

use crate::process::root;

/// Each comes after all that it depends on.
pub(crate) fn crates() -> Result<Vec<Package>> {
    let mut waiting = MetadataCommand::new().current_dir(root()).no_deps().exec()?.packages;
    waiting.retain(|package| package.publish.as_ref().is_none_or(|to| !to.is_empty()));
    waiting.sort_by(|a, b| a.name.cmp(&b.name));
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |package| waiting.iter().all(|other| !needs(package, other));
        let next = waiting.iter().position(is_ready).context("the crates depend in a circle")?;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

/// Those of `crates` that are named, or all if none is.
pub(crate) fn named<'a>(crates: &'a [Package], names: &[String]) -> Result<Vec<&'a Package>> {
    let known: Vec<_> = crates.iter().map(|package| package.name.as_str()).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("{name:?} is none of the published crates {known:?}");
    }
    Ok(crates.iter().filter(|package| names.is_empty() || names.contains(&package.name)).collect())
}

/// Whether `other` must be published before `package` is.
pub(crate) fn needs(package: &Package, other: &Package) -> bool {
    // Packaging drops a dev-dependency that has no version.
    let is_kept = |dependency: &&Dependency| {
        dependency.kind != DependencyKind::Development || dependency.req != VersionReq::STAR
    };
    let mut kept = package.dependencies.iter().filter(is_kept);
    kept.any(|dependency| dependency.path.is_some() && dependency.name == *other.name)
}

pub(crate) fn folder(package: &Package) -> &Path {
    package.manifest_path.parent().expect("a manifest is in a folder").as_std_path()
}

/// Its features, less `default`.
pub(crate) fn features(package: &Package) -> impl Iterator<Item = &str> {
    package.features.keys().map(String::as_str).filter(|&feature| feature != "default")
}
