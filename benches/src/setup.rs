//! Workloads and Python baselines.

use std::ffi::OsStr;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use kv_blocks::{Attention, Identity, Kv, Model, Rotary};
use serde::de::DeserializeOwned;

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// A Python that has the baselines' packages.
    #[arg(long)]
    python: PathBuf,
    /// The workspace.
    #[arg(long, default_value = ".")]
    pub(crate) root: PathBuf,
    /// For the sweeps.
    #[arg(long)]
    #[cfg_attr(not(feature = "hdf5"), allow(dead_code, reason = "the sweeps need HDF5"))]
    pub(crate) only: Option<String>,
    /// Where generated workloads are kept.
    #[arg(long)]
    pub(crate) data: PathBuf,
    /// A long text, for `kv-quality`.
    #[arg(long)]
    pub(crate) text: Option<PathBuf>,
    /// The folder that holds `reference/`. Without it, the references are not timed.
    #[arg(long)]
    pub(crate) shared: Option<PathBuf>,
}

impl Setup {
    /// What a script in `python/` prints.
    pub(crate) fn script(&self, name: &str, arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
        let script = self.root.join("benches/python").join(name);
        let mut command = Command::new(&self.python);
        let output =
            command.arg("-B").arg(script).args(arguments).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "{name} failed");
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The figures of a reference module, if the references are at hand.
    pub(crate) fn reference<T: DeserializeOwned>(
        &self,
        suite: &str,
        arguments: &[&dyn AsRef<OsStr>],
    ) -> Result<Option<T>> {
        let Some(shared) = &self.shared else { return Ok(None) };
        let json = self.script(
            "references.py",
            &[&[shared as &dyn AsRef<OsStr>, &suite], arguments].concat(),
        )?;
        Ok(Some(serde_json::from_str(&json)?))
    }

    /// An empty folder beside the workloads, and so on a real disk.
    pub(crate) fn scratch(&self) -> Result<tempfile::TempDir> {
        std::fs::create_dir_all(&self.data)?;
        Ok(tempfile::tempdir_in(&self.data)?)
    }

    /// The folder of a workload, which `make` fills the first time.
    pub(crate) fn workload(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<String>,
    ) -> Result<PathBuf> {
        let folder = self.data.join(name);
        if !folder.exists() {
            eprintln!("generating {name}");
            let unfinished = folder.with_extension("part");
            std::fs::create_dir_all(&unfinished)?;
            make(&unfinished)?;
            std::fs::rename(unfinished, &folder)?;
        }
        Ok(folder)
    }
}

pub(crate) fn read_npy<T: npyz::Deserialize>(path: &Path) -> Result<Vec<T>> {
    let file = File::open(path).with_context(|| path.display().to_string())?;
    Ok(npyz::NpyFile::new(BufReader::new(file))?.into_vec()?)
}

pub(crate) fn identity_of(kv: &Kv) -> Result<Identity> {
    let (name, revision) = ("model".into(), "0123abc".into());
    Ok(Identity::new(&Model {
        name,
        revision,
        geometry: kv.geometry()?,
        rotary: Rotary::None,
        attention: Attention::Full,
    })?)
}

/// `text` in pieces of about `len` bytes.
#[cfg(feature = "hdf5")]
pub(crate) fn pieces(mut text: &str, len: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.ceil_char_boundary(len));
        Some(piece).filter(|piece| !piece.is_empty())
    })
}
