//! Gives one crate a new version.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::semver::Version;
use toml_edit::{DocumentMut, value};

use super::{changelog, semver, tags};
use crate::process::{Run, root};
use crate::{cargo, workspace};

pub(crate) fn bump(name: &str, version: &Version) -> Result<()> {
    let crates = workspace::crates()?;
    let package = workspace::named(&crates, &[name.into()])?[0];
    ensure!(*version > package.version, "{name} is at {} already", package.version);

    // All that can be refused comes before any change.
    let last = tags::last_version(package)?;
    let own = changelog::with_version(&changelog::read(package)?, version, last.as_ref())?;
    changelog::check(&own, version, last.as_ref())?;
    let mut changelogs = vec![(package, own)];
    if !semver::is_compatible(&package.version, version) {
        for user in crates.iter().filter(|user| workspace::needs(user, package)) {
            let mut change = format!("Depends on {name} {version}.");
            if package.metadata["release"]["in-no-api"] != true {
                change += &format!(" {}, do so too if you use its types.", changelog::UPGRADE);
            }
            changelogs.push((user, changelog::with_change(&changelog::read(user)?, &change)?));
            println!("{} depends on it, and needs a new version too", user.name);
        }
    }
    for (package, text) in changelogs {
        fs::write(changelog::path(package), text)?;
    }
    set_version(package.manifest_path.as_ref(), &["package"], version)?;
    set_version(&root().join("Cargo.toml"), &["workspace", "dependencies", name], version)?;
    cargo::plain("update").arg("--workspace").run()
}

/// In the table at `keys`, if there is one.
fn set_version(manifest: &Path, keys: &[&str], version: &Version) -> Result<()> {
    let mut document: DocumentMut = fs::read_to_string(manifest)?.parse()?;
    let table = keys
        .iter()
        .try_fold(document.as_item_mut(), |item, key| item.as_table_like_mut()?.get_mut(key));
    if let Some(table) = table {
        table["version"] = value(version.to_string());
    }
    Ok(fs::write(manifest, document.to_string())?)
}
