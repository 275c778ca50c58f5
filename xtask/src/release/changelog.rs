//! A changelog has a section `## <version>` for each release, newest first, and until the next one
//! has its number, `## Unreleased`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use cargo_metadata::semver::Version;

use super::semver;
use crate::workspace;

const UNRELEASED: &str = "Unreleased";
/// Starts the step that a breaking release asks of its users.
pub(super) const UPGRADE: &str = "To upgrade";

pub(super) fn path(package: &Package) -> PathBuf {
    workspace::folder(package).join("CHANGELOG.md")
}

pub(super) fn read(package: &Package) -> Result<String> {
    fs::read_to_string(path(package)).with_context(|| path(package).display().to_string())
}

/// What comes before the first section, that one's heading, and all that follows.
fn split(changelog: &str) -> Result<[&str; 3]> {
    let (title, sections) =
        changelog.split_once("\n## ").context("its changelog has no section")?;
    let (heading, rest) = sections.split_once('\n').unwrap_or((sections, ""));
    Ok([title, heading.trim(), rest])
}

/// Whether it suits a release of `version` after the `last` one.
pub(super) fn check(changelog: &str, version: &Version, last: Option<&Version>) -> Result<()> {
    let [_, heading, rest] = split(changelog)?;
    ensure!(
        heading == version.to_string(),
        "its changelog starts with `## {heading}`, not `## {version}`"
    );
    let notes: String = rest.lines().take_while(|line| !line.starts_with("## ")).collect();
    ensure!(!notes.trim().is_empty(), "its changelog says nothing of {version}");
    let may_break = last.is_some_and(|last| !semver::is_compatible(last, version));
    ensure!(
        !may_break || notes.contains(UPGRADE),
        "{version} may break programs, so its changelog needs a step that starts \"{UPGRADE}\""
    );
    ensure!(
        may_break || last.is_none() || !notes.contains(UPGRADE),
        "its changelog says \"{UPGRADE}\", so it needs a version that Cargo takes for incompatible"
    );
    Ok(())
}

/// With the unreleased section as that of `version`. Any version after the `last` is unreleased.
pub(super) fn with_version(
    changelog: &str,
    version: &Version,
    last: Option<&Version>,
) -> Result<String> {
    let [title, heading, rest] = split(changelog)?;
    ensure!(
        heading == UNRELEASED || heading.parse().is_ok_and(|top: Version| Some(&top) > last),
        "first say what changed, under `## {UNRELEASED}` in its changelog"
    );
    Ok(format!("{title}\n## {version}\n{rest}"))
}

/// With one more unreleased change.
pub(super) fn with_change(changelog: &str, change: &str) -> Result<String> {
    let [title, heading, rest] = split(changelog)?;
    let rest = match heading {
        UNRELEASED => rest.trim_start().into(),
        _ => format!("\n## {heading}\n{rest}"),
    };
    Ok(format!("{title}\n## {UNRELEASED}\n\n- {change}\n{rest}"))
}
