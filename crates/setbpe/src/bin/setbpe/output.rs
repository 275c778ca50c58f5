//! Files that are written whole or not at all, and progress.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::NamedTempFile;

use crate::data::extension;

pub(crate) struct Output {
    path: PathBuf,
    file: NamedTempFile,
}

impl Output {
    /// Fails now, before any long work, if `path` cannot be written or is one of `inputs`.
    pub(crate) fn new(path: &Path, inputs: &[&Path]) -> Result<Self> {
        if let Ok(existing) = path.canonicalize() {
            ensure!(existing.is_file(), "{} is not a regular file", path.display());
            let is_recording = ["h5", "hdf5", "parquet"].contains(&extension(&existing).as_str());
            let is_input =
                |input: PathBuf| existing == input || (is_recording && existing.starts_with(input));
            ensure!(
                !inputs.iter().flat_map(|input| input.canonicalize()).any(is_input),
                "{} is an input, and would be overwritten",
                path.display()
            );
        }
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = std::path::absolute(path)?.with_file_name("");
        Ok(Self {
            path: path.into(),
            file: builder
                .tempfile_in(folder)
                .with_context(|| format!("cannot write {}", path.display()))?,
        })
    }

    pub(crate) fn write(self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut writer = BufWriter::new(self.file);
        contents(&mut writer)?;
        writer
            .into_inner()?
            .persist(&self.path)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(())
    }
}

/// Drawn only if standard error is a terminal, and cleared when dropped.
pub(crate) fn progress_bar(of: &'static str, len: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}")
        .expect("the template is valid");
    ProgressBar::new(len as u64)
        .with_style(style)
        .with_message(of)
        .with_finish(ProgressFinish::AndClear)
}
