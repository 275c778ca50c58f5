//! Releases. Each crate has its own version and changelog, and a tag `<crate>-v<version>` for each
//! release.

mod bump;
mod changelog;
mod semver;
mod tags;

use anyhow::{Context, Result, bail, ensure};
use cargo_metadata::Package;

pub(crate) use self::bump::bump;
use crate::process::{Run, git, root, target_dir};
use crate::{cargo, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only these crates, and those that they depend on
    crates: Vec<String>,
    /// After the checks, upload each crate and tag it. This cannot be undone
    #[arg(long)]
    publish: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let crates = workspace::crates()?;
    let mut wanted = workspace::named(&crates, &options.crates)?;
    if options.publish {
        let changes = git(root()).args(["status", "--porcelain"]).text()?;
        ensure!(changes.is_empty(), "commit these before publishing:\n{changes}");
        if let Some(renaming) = wanted.iter().find_map(|package| renaming(package)) {
            ensure!(options.crates.is_empty(), renaming);
        }
    }
    for package in crates.iter().rev() {
        if wanted.iter().any(|user| workspace::needs(user, package)) {
            wanted.push(package);
        }
    }

    let wanted: Vec<_> = crates.iter().filter(|package| wanted.contains(package)).collect();

    let mut due = Vec::new();
    for &package in &wanted {
        let is_due = check(package).with_context(|| package.name.to_string())?;
        due.extend(is_due.then_some(package));
    }
    if due.is_empty() {
        println!("There is nothing to release");
        return Ok(());
    }
    package_and_verify(&wanted)?;

    for package in due {
        let (name, version) = (&package.name, &package.version);
        if let Some(renaming) = renaming(package) {
            println!("NOT PUBLISHABLE: {renaming}");
            if options.publish {
                tags::add(package)?;
                println!("Tagged {name} {version}, for those who depend on it through git");
            }
        } else if options.publish {
            cargo::with_cmake("publish")?.args(["--no-verify", "-p", name]).run()?;
            tags::add(package)?;
            println!("Published and tagged {name} {version}");
        } else {
            println!("Ready for --publish: {name} {version}");
        }
    }
    Ok(())
}

/// Together, so that each is built against the others' packages, and with their commands.
fn package_and_verify(packages: &[&Package]) -> Result<()> {
    // In a folder that it knows, Cargo would take an earlier run's package of the same version.
    let folder = tempfile::tempdir_in(target_dir())?;
    let commands = packages.iter().filter(|package| package.features.contains_key("cli"));
    cargo::with_cmake("package")?
        .arg("--allow-dirty")
        .args(packages.iter().flat_map(|package| ["-p", &package.name]))
        .args(commands.map(|package| format!("--features={}/cli", package.name)))
        .env("CARGO_TARGET_DIR", folder.path())
        .env("CARGO_PROFILE_DEV_DEBUG", "false")
        .run()
}

/// Whether the crate has a version that is not released yet. If so, that is fit to be.
fn check(package: &Package) -> Result<bool> {
    let (name, version, last) = (&package.name, &package.version, tags::last_version(package)?);
    match &last {
        Some(last) if last < version => {}
        None => {}
        Some(last) if last == version && !tags::has_changed_since(package, last)? => {
            println!("{name} {version} is released, and unchanged");
            return Ok(false);
        }
        Some(last) => {
            bail!("it has changed since {last}; run `cargo xtask bump {name} VERSION`")
        }
    }
    changelog::check(&changelog::read(package)?, version, last.as_ref())?;
    match last {
        Some(last) => semver::check(package, &tags::name(package, &last))?,
        None => println!("{name} {version} is a first release: it has no earlier API to keep"),
    }
    Ok(true)
}

/// What to do about a name that the manifest says is another's.
fn renaming(package: &Package) -> Option<String> {
    let name = package.metadata["release"]["taken-name"].as_str()?;
    let (manifest, library) = (&package.manifest_path, name.replace('-', "_"));
    (*package.name == name).then(|| {
        format!(
            "the name `{name}` belongs to an unrelated crate on the registry. To publish ours:\n\
             - in {manifest}, change `package.name`, and add `[lib] name = \"{library}\"`\n\
             - add `package = \"NEW-NAME\"` to each dependency on it, there and in the workspace's Cargo.toml\n\
             - change the package's name in its README and in xtask/src; the command can keep its own"
        )
    })
}
