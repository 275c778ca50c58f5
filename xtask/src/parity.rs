//! The parity tests, on vectors that the references make now.

use std::hash::{BuildHasher, RandomState};
use std::path::{PathBuf, absolute};

use anyhow::{Result, ensure};

use crate::cargo;
use crate::process::{Run, root, target_dir};
use crate::python::Venv;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The folder that holds `reference/` and `data/`
    #[arg(long, value_name = "DIR")]
    shared: PathBuf,
    /// Repeats an earlier run's cases
    #[arg(long)]
    seed: Option<u32>,
    /// Only rewrites the small vectors that are committed in `tests/vectors`
    #[arg(long, conflicts_with = "seed")]
    update: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let (venv, shared) = (Venv::with("references")?, absolute(&options.shared)?);
    ensure!(shared.join("reference").is_dir(), "{} has no `reference` folder", shared.display());
    let script = |name: &str| {
        let mut python = venv.in_root("python");
        python.arg(root().join("tests/python").join(name));
        python
    };
    if options.update {
        return script("make_vectors.py").arg(shared).arg("tests/vectors").run();
    }

    let seed = options.seed.unwrap_or_else(|| RandomState::new().hash_one(()) as u32);
    println!("Making cases with --seed {seed}");
    let vectors = target_dir().join("live-vectors");
    script("make_vectors.py")
        .arg(shared)
        .arg(&vectors)
        .args(["--live", &seed.to_string()])
        .run()?;
    let tests = || {
        let mut tests = cargo::everything("test")?;
        tests.env("KINDLING_VECTORS", &vectors).args([
            "--test",
            "parity",
            "--",
            "--include-ignored",
        ]);
        tests.args(["--skip", "on_wgpu", "--color", "never"]);
        anyhow::Ok(tests)
    };
    tests()?.run()?;

    println!("Spoiling one expected number for each test, which must then fail");
    script("spoil_vectors.py").arg(&vectors).run()?;
    let (_, report) = tests()?.capture()?;
    let (failed, noticed) = (
        report.matches("... FAILED").count(),
        report.matches("differs from the reference").count(),
    );
    ensure!(
        failed > 0 && noticed == failed && !report.contains("... ok"),
        "a spoilt vector went unnoticed:\n{report}"
    );
    println!("All {failed} tests noticed");
    Ok(())
}
