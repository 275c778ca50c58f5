//! What git knows of earlier releases.

use anyhow::{Result, ensure};
use cargo_metadata::semver::Version;
use cargo_metadata::{DependencyKind, Package};
use toml_edit::DocumentMut;

use crate::process::{Run, git, root};
use crate::workspace;

pub(super) fn name(package: &Package, version: &Version) -> String {
    format!("{}-v{version}", package.name)
}

pub(super) fn last_version(package: &Package) -> Result<Option<Version>> {
    let is_shallow = git(root()).args(["rev-parse", "--is-shallow-repository"]).text()?;
    ensure!(is_shallow.trim() == "false", "a shallow clone may lack tags; `git fetch --unshallow`");
    let (tags, prefix) = (git(root()).arg("tag").text()?, format!("{}-v", package.name));
    Ok(tags.lines().filter_map(|tag| tag.strip_prefix(&prefix)?.parse().ok()).max())
}

pub(super) fn has_changed_since(package: &Package, version: &Version) -> Result<bool> {
    let paths = |arguments: &[&str]| git(workspace::folder(package)).args(arguments).text();
    let changed = paths(&["diff", "--name-only", &name(package, version), "--", "."])?;
    let added = paths(&["ls-files", "--others", "--exclude-standard"])?;
    let then = paths(&["show", &format!("{}:Cargo.toml", name(package, version))])?;
    let now = std::fs::read_to_string(root().join("Cargo.toml"))?;
    Ok(!(changed + &added).is_empty() || inherited(package, &then)? != inherited(package, &now)?)
}

/// What a crate takes from the workspace's manifest, but for our own crates' versions.
fn inherited(package: &Package, manifest: &str) -> Result<String> {
    let manifest: DocumentMut = manifest.parse()?;
    let table = |name| manifest["workspace"].get(name)?.as_table();
    let is_used = |name: &str| {
        let mut foreign = package
            .dependencies
            .iter()
            .filter(|used| used.path.is_none() && used.kind != DependencyKind::Development);
        foreign.any(|used| used.rename.as_ref().unwrap_or(&used.name) == name)
    };
    let dependencies =
        table("dependencies").into_iter().flatten().filter(|(name, _)| is_used(name));
    let entries = table("package").into_iter().flatten().chain(dependencies);
    Ok(entries.map(|(name, value)| format!("{name}={value}\n")).collect())
}

pub(super) fn add(package: &Package) -> Result<()> {
    git(root()).args(["tag", &name(package, &package.version)]).run()
}
