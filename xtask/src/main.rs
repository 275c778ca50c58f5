//! The workspace's commands: `cargo xtask --help`.

mod cargo;
mod parity;
mod process;
mod python;
mod test;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;

use crate::process::{Run, root, target_dir};
use crate::python::Venv;

const SUITES: [&str; 12] = [
    "cache-stats",
    "kv-blocks",
    "kv-store",
    "kv-tiers",
    "kv-quality",
    "eviction",
    "setbpe",
    "codec",
    "sparse-delta",
    "sparse-sizes",
    "sparse-files",
    "token-count",
];

/// Builds, tests and measures Kindling. Each command installs the Python tools that it needs under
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
    /// Times the crates beside their baselines
    Bench {
        /// The folder that holds `reference/`; without it the references are not timed
        #[arg(long, value_name = "DIR")]
        shared: Option<PathBuf>,
        /// Only these suites. `kv-quality` may be followed by a text file
        suites: Vec<String>,
    },
}

fn main() -> ExitCode {
    let outcome = run(Task::parse());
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
        Task::Lint => lint(),
        Task::Parity(options) => parity::run(&options),
        Task::Bench { shared, suites } => bench(shared, &suites),
    }
}

fn lint() -> Result<()> {
    cargo::plain("fmt").args(["--all", "--check"]).run()?;
    let tools = Venv::with("lint")?;
    tools.in_root("ruff").args(["format", "--check"]).run()?;
    tools.in_root("ruff").arg("check").run()?;
    tools.in_root("mypy").run()?;
    cargo::everything("clippy")?.args(["--all-targets", "--", "-D", "warnings"]).run()?;
    cargo::everything("doc")?.arg("--no-deps").env("RUSTDOCFLAGS", "-D warnings").run()
}

fn bench(shared: Option<PathBuf>, suites: &[String]) -> Result<()> {
    let is_suite = |name: &&String| SUITES.contains(&name.as_str());
    let text = suites
        .iter()
        .skip_while(|&name| name != "kv-quality")
        .nth(1)
        .filter(|name| !is_suite(name));
    for name in suites {
        ensure!(is_suite(&name) || Some(name) == text, "{name:?} is none of the suites {SUITES:?}");
    }
    let (python, binary) =
        (Venv::with("references")?.path("python"), cargo::release_binary("kindling-benches")?);
    for suite in SUITES
        .into_iter()
        .filter(|suite| suites.is_empty() || suites.iter().any(|name| name == suite))
    {
        println!("\n== {suite}");
        let mut command = Command::new(&binary);
        command
            .arg(suite)
            .arg("--python")
            .arg(&python)
            .args(text.iter().flat_map(|text| ["--text", text]))
            .arg("--scripts")
            .arg(root().join("benches/python"))
            .arg("--data")
            .arg(target_dir().join("bench-data"));
        if let Some(shared) = &shared {
            command.arg("--shared").arg(shared);
        }
        command.run()?;
    }
    Ok(())
}
