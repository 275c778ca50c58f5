//! What git knows of earlier releases.

use anyhow::{Result, ensure};
use cargo_metadata::Package;
use cargo_metadata::semver::Version;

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
    Ok(!changed.is_empty() || !paths(&["ls-files", "--others", "--exclude-standard"])?.is_empty())
}

pub(super) fn add(package: &Package) -> Result<()> {
    git(root()).args(["tag", &name(package, &package.version)]).run()
}
