//! The workspace's commands: `cargo xtask --help`.

mod bench;
mod cargo;
mod features;
mod fuzz;
mod lint;
mod outside;
mod parity;
mod process;
mod python;
mod release;
mod test;
mod workspace;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use cargo_metadata::semver::Version;
use clap::Parser;

use crate::process::Run;

/// Builds, tests, measures and releases Kindling. Each command installs the tools that it needs under
/// `target/`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Tours the crates on a real model; `demo --help` lists its options
    #[command(disable_help_flag = true)]
    Demo {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Runs every test, on every backend
    Test,
    /// Checks format, clippy, rustdoc, ruff and mypy
    Lint,
    /// Compares the crates with the Python references on fresh random cases
    Parity(parity::Options),
    /// Times the crates beside their baselines, and draws the chart in docs/
    Bench(bench::Options),
    /// Feeds the file readers inputs that coverage guides
    Fuzz(fuzz::Options),
    /// Checks that each crate compiles with no feature, and with each alone
    Features {
        /// Only these crates
        crates: Vec<String>,
    },
    /// Uses each crate and command from a project of its own, through git and as a package
    Outside(outside::Options),
    /// Gives a crate a new version, in its manifest, its changelog and its users' requirements
    Bump {
        #[arg(value_name = "CRATE")]
        name: String,
        version: Version,
    },
    /// Checks, packages and verifies each crate whose version is new; publishes only if told to
    Release(release::Options),
}

fn main() -> ExitCode {
    let outcome = fuzz::wrap_rustc().unwrap_or_else(|| run(Task::parse()));
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Demo { arguments } => {
            Command::new(cargo::release_binary("demo")?).args(arguments).run()
        }
        Task::Test => test::run(),
        Task::Lint => lint::run(),
        Task::Parity(options) => parity::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Features { crates } => features::run(&crates),
        Task::Outside(options) => outside::run(&options),
        Task::Bump { name, version } => release::bump(&name, &version),
        Task::Release(options) => release::run(&options),
    }
}
