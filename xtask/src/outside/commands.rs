//! Installs a crate's command from git, and gives it its main job.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use cargo_metadata::Package;

use super::sources::Sources;
use crate::process::Run;
use crate::{cargo, workspace};

/// Command lines, where `@` is the crate's `tests/samples`, and something that each must print.
const JOBS: [[&str; 2]; 9] = [
    ["kv-blocks verify @/store-1", "3 of 3 blocks are sound"],
    ["kv-blocks replay @/trace.jsonl --capacity-blocks 9 --json", r#""hit_rate":0.375"#],
    ["setbpe fit @/actions.csv --tolerance 0.01 --vocab-size 128 -o codec.json", "3 dimensions"],
    ["setbpe encode codec.json @/actions.csv -o tokens.jsonl", "for 2 episodes"],
    ["setbpe decode codec.json tokens.jsonl -o actions.npy", "[2, 40, 3]"],
    ["sparse-delta repack @/cache-1.h5 -o fast.h5", "fast.h5"],
    ["sparse-delta lookup fast.h5 --pairs @/pairs.csv --top-k 3 -o out.npy", "[2, 5, 2]"],
    ["token-count count --model openai-community/gpt2 @/hello.txt --json", r#""total":5"#],
    ["token-count kv --model openai-community/gpt2 --tokens 1024 --json", r#""bytes":37748736"#],
];

/// How many other crates the command is built from; `None` if there is no command.
pub(super) fn install_and_use(
    package: &Package,
    sources: &Sources,
    target: &Path,
) -> Result<Option<usize>> {
    let Some(binary) = package.targets.iter().find(|target| target.is_bin()) else {
        return Ok(None);
    };
    let (home, samples) = (tempfile::tempdir()?, workspace::folder(package).join("tests/samples"));
    cargo::with_cmake("install")?
        .args(["--quiet", "--debug", "--git", &sources.git_url, &package.name, "--features", "cli"])
        .arg("--root")
        .arg(home.path())
        .env("CARGO_TARGET_DIR", target)
        .current_dir(&home)
        .run()?;

    let jobs = JOBS.iter().filter_map(|[line, expected]| {
        Some((line.strip_prefix(&binary.name)?.strip_prefix(' ')?, expected))
    });
    ensure!(jobs.clone().next().is_some(), "its command has no job to try");
    for (line, expected) in jobs {
        let argument =
            |word: &str| word.strip_prefix("@/").map_or(word.into(), |file| samples.join(file));
        let mut command =
            Command::new(fs::canonicalize(home.path().join("bin"))?.join(&binary.name));
        let printed = command.args(line.split(' ').map(argument)).current_dir(&home).text()?;
        ensure!(printed.contains(expected), "`{line}` printed {printed:?}, without {expected:?}");
    }
    let mut tree = cargo::with_cmake("tree")?;
    cargo::count_dependencies(tree.args(["-p", &package.name, "--features", "cli"])).map(Some)
}
