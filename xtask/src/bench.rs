//! Runs each suite of `benches/` in a process of its own, and then draws the chart.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::cargo;
use crate::process::{Run, root, target_dir};
use crate::python::Venv;

const SUITES: [&str; 15] = [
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
    "sweep",
    "sweep-commands",
    "sweep-backends",
];
const COMMANDS: [&str; 4] = ["kv-blocks", "setbpe", "sparse-delta", "token-count"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder that holds `reference/` and `data/`; without it the references are not timed
    #[arg(long, value_name = "DIR")]
    shared: Option<PathBuf>,
    /// In the sweeps, only the tables, or their rows, whose names have these in them
    #[arg(long, value_name = "TABLE[/ROW]")]
    only: Option<String>,
    /// Only these suites. `kv-quality` may be followed by a text file
    suites: Vec<String>,
}

pub(crate) fn run(Options { shared, only, suites }: &Options) -> Result<()> {
    let is_suite = |name: &&String| SUITES.contains(&name.as_str());
    let after_quality = suites.iter().skip_while(|&name| name != "kv-quality").nth(1);
    let text = after_quality.filter(|name| !is_suite(name));
    for name in suites {
        ensure!(is_suite(&name) || Some(name) == text, "{name:?} is none of the suites {SUITES:?}");
    }
    let python = Venv::with("references")?.path("python");
    let command = |binary: &Path, suite: &str| {
        let mut command = Command::new(binary);
        command.arg(suite).arg("--python").arg(&python).arg("--root").arg(root());
        command.arg("--data").arg(target_dir().join("bench-data"));
        command.args(text.iter().flat_map(|text| ["--text", text]));
        command.args(only.iter().flat_map(|only| ["--only", only]));
        command.args(shared.iter().flat_map(|shared| [Path::new("--shared"), shared]));
        command
    };
    let is_wanted = |suite: &&str| suites.is_empty() || suites.iter().any(|name| name == suite);
    for suite in SUITES.into_iter().filter(is_wanted) {
        let binary = match suite {
            "sweep-backends" => cargo::benchmarks_on_all_backends()?,
            _ => cargo::release_binary("kindling-benches")?,
        };
        if suite == "sweep-commands" {
            COMMANDS.into_iter().try_for_each(|name| cargo::release_binary(name).map(drop))?;
        }
        println!("\n== {suite}");
        command(&binary, suite).run()?;
    }
    Ok(())
}
