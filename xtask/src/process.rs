//! Where things are, and running other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

/// Asked at run time, as checkouts that share a target folder share this program too.
pub(crate) fn root() -> &'static Path {
    static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("CARGO_MANIFEST_DIR").expect("run this as `cargo xtask`").into()
    });
    PACKAGE.parent().expect("xtask is in the workspace")
}

/// The folder that Cargo built this program in, however it was configured.
pub(crate) fn target_dir() -> PathBuf {
    let program = std::env::current_exe().unwrap_or_default();
    program.ancestors().nth(2).map_or_else(|| root().join("target"), Into::into)
}

pub(crate) trait Run {
    /// Runs with its output shown, and fails if it does.
    fn run(&mut self) -> Result<()>;

    /// Runs unseen, and gives whether it succeeded and its standard output.
    fn capture(&mut self) -> Result<(bool, String)>;

    /// Gives its standard output, and fails if it does.
    fn text(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdin(Stdio::inherit()).stdout(Stdio::inherit()).text().map(drop)
    }

    fn capture(&mut self) -> Result<(bool, String)> {
        let output = self.stderr(Stdio::null()).output()?;
        Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).into()))
    }

    fn text(&mut self) -> Result<String> {
        let program =
            Path::new(self.get_program()).file_stem().unwrap_or_default().display().to_string();
        let output = self.stderr(Stdio::inherit()).output();
        let output = output.with_context(|| format!("cannot start {program}"))?;
        ensure!(output.status.success(), "{program} ended with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder);
    git
}
