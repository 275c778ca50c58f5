//! Runs libFuzzer on the readers in `fuzz/`, with the stable compiler.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::cargo;
use crate::process::{Run, root, target_dir};

/// Set while this program stands in for rustc.
const WRAPPING: &str = "KINDLING_INSTRUMENT";
/// Only the workspace's crates get these, so that burn need not be built again.
const INSTRUMENTATION: [&str; 6] = [
    "-Copt-level=2",
    "-Cpasses=sancov-module",
    "-Cllvm-args=-sanitizer-coverage-level=4",
    "-Cllvm-args=-sanitizer-coverage-inline-8bit-counters",
    "-Cllvm-args=-sanitizer-coverage-pc-table",
    "-Cllvm-args=-sanitizer-coverage-trace-compares",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Only these readers, which are the folders in `fuzz/seeds`
    readers: Vec<String>,
    /// For each reader
    #[arg(long, default_value = "60")]
    seconds: std::num::NonZero<u32>,
}

/// Runs the compiler with instrumentation, if that is what Cargo started this program for.
pub(crate) fn wrap_rustc() -> Option<Result<()>> {
    env::var_os(WRAPPING)?;
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let (rustc, arguments) = arguments.split_first()?;
    let mut rustc = Command::new(rustc);
    rustc.args(arguments).args(INSTRUMENTATION).args(["-Cdebug-assertions", "-Coverflow-checks"]);
    Some(rustc.run())
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let seeds = root().join("fuzz/seeds");
    let mut readers = Vec::new();
    for entry in fs::read_dir(&seeds)? {
        readers.push(entry?.file_name().to_string_lossy().into_owned());
    }
    readers.sort();
    for name in &options.readers {
        ensure!(readers.contains(name), "{name:?} is none of the readers {readers:?}");
    }
    readers.retain(|name| options.readers.is_empty() || options.readers.contains(name));

    cargo::everything("build")?
        .args(["--example", "libfuzzer", "--features", "kindling-fuzz/libfuzzer"])
        .env("RUSTC_WORKSPACE_WRAPPER", env::current_exe()?)
        .env(WRAPPING, "1")
        .run()?;
    let mut failed = Vec::new();
    for reader in readers {
        let (corpus, own_seeds) = (target_dir().join("corpus").join(&reader), seeds.join(&reader));
        fs::create_dir_all(&corpus)?;
        let (passed, log) = Command::new(target_dir().join("debug/examples/libfuzzer"))
            .env("KINDLING_READER", &reader)
            .args([&corpus, &own_seeds])
            .arg(format!("-max_total_time={}", options.seconds))
            .arg(format!("-artifact_prefix={}/", own_seeds.display()))
            .args(["-timeout=5", "-rss_limit_mb=1024", "-max_len=16384", "-verbosity=1"])
            // Comparisons with a constant then guide it too, and inputs may be long at once.
            .args(["-use_value_profile=1", "-len_control=0"])
            .output()
            .map(|output| {
                (output.status.success(), String::from_utf8_lossy(&output.stderr).into_owned())
            })
            .context("cannot start the fuzzer")?;
        let lines =
            log.lines().filter(|line| !line.starts_with(['#', '"']) || line.contains("DONE"));
        let lines: Vec<_> = lines.filter(|line| !passed || line.contains("DONE")).collect();
        println!("{reader}: {}", lines.join("\n"));
        failed.extend((!passed).then_some(reader));
    }
    ensure!(
        failed.is_empty(),
        "{failed:?} failed. The inputs are in fuzz/seeds, and so are tests now"
    );
    Ok(())
}
