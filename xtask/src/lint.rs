//! Format, clippy, rustdoc, ruff and mypy.

use anyhow::Result;

use crate::cargo;
use crate::process::Run;
use crate::python::Venv;

pub(crate) fn run() -> Result<()> {
    cargo::plain("fmt").args(["--all", "--check"]).run()?;
    let tools = Venv::with("lint")?;
    tools.in_root("ruff").args(["format", "--check"]).run()?;
    tools.in_root("ruff").arg("check").run()?;
    tools.in_root("mypy").run()?;
    let mut clippy = cargo::everything("clippy")?;
    clippy.args(["--features", "kindling-benches/peers,kindling-fuzz/libfuzzer"]);
    for mut clippy in [clippy, cargo::for_xtask("clippy")?] {
        clippy.args(["--all-targets", "--", "-D", "warnings"]).run()?;
    }
    cargo::everything("doc")?.arg("--no-deps").env("RUSTDOCFLAGS", "-D warnings").run()
}
