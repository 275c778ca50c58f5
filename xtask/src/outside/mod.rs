//! Uses each crate as a newcomer would: from a project of its own, with the newest dependencies.

mod commands;
mod project;
mod sources;

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result};

use self::project::Project;
use self::sources::Sources;
use crate::process::target_dir;
use crate::workspace;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only these crates
    crates: Vec<String>,
    /// Keep nothing of an earlier run, so that the times are those of cold builds
    #[arg(long)]
    cold: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (crates, home) = (workspace::crates()?, target_dir().join("outside"));
    let (wanted, sources) =
        (workspace::named(&crates, &options.crates)?, Sources::new(&home, &crates)?);
    let mut table =
        format!("\n{:<18}{:>14}{:>10}{:>18}", "crate", "dependencies", "build", "its command's");
    for package in wanted {
        println!("\n== {}", package.name);
        let target = home.join("builds").join(&*package.name);
        if options.cold && target.exists() {
            fs::remove_dir_all(&target)?;
        }
        let mut check = || {
            let through_git = Project::new(package, &target)?.through_git(&sources)?;
            let (dependencies, start) = (through_git.fetch_dependencies()?, Instant::now());
            through_git.build()?;
            let seconds = start.elapsed().as_secs();
            through_git.run()?;
            through_git.run_examples()?;
            Project::new(package, &target)?.through_packages(&sources)?.run()?;
            let command = commands::install_and_use(package, &sources, &target)?;
            let command = command.map_or(String::new(), |dependencies| dependencies.to_string());
            table +=
                &format!("\n{:<18}{dependencies:>14}{seconds:>8} s{command:>18}", *package.name);
            anyhow::Ok(())
        };
        check().with_context(|| format!("{}, from outside", package.name))?;
    }
    println!("{table}");
    Ok(())
}
