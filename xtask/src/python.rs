//! Virtual environments under `target/`, one for each file in `xtask/requirements/`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::{Run, root, target_dir};

pub(crate) struct Venv(PathBuf);

impl Venv {
    /// The environment of `requirements/<name>.txt`, made anew if that has changed.
    pub(crate) fn with(name: &str) -> Result<Self> {
        let venv = Self(target_dir().join("venvs").join(name));
        let requirements = root().join("xtask/requirements").join(name).with_extension("txt");
        let (wanted, installed) =
            (fs::read_to_string(&requirements)?, venv.0.join("installed.txt"));
        if fs::read_to_string(&installed).ok().as_ref() != Some(&wanted)
            || !venv.path("python").exists()
        {
            eprintln!("Installing {} into {}", requirements.display(), venv.0.display());
            Command::new(if cfg!(windows) { "python" } else { "python3" })
                .args(["-m", "venv", "--clear"])
                .arg(&venv.0)
                .run()
                .context("this needs Python 3.11 or later, with its `venv` module")?;
            venv.in_root("python")
                .args(["-m", "pip", "install", "--quiet", "--no-compile", "-r"])
                .arg(requirements)
                .run()?;
            fs::write(installed, wanted)?;
        }
        Ok(venv)
    }

    pub(crate) fn path(&self, program: &str) -> PathBuf {
        let folder = if cfg!(windows) { "Scripts" } else { "bin" };
        self.0.join(folder).join(program).with_extension(std::env::consts::EXE_EXTENSION)
    }

    /// One of its programs, to be run in the workspace's root.
    pub(crate) fn in_root(&self, program: &str) -> Command {
        let mut command = Command::new(self.path(program));
        command.current_dir(root());
        command
    }
}
