use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

/// No command writes these, and they may be the only copy of a recording or a cache.
const DATA_EXTENSIONS: [&str; 4] = ["eng", "h5", "hdf5", "parquet"];

/// A file that is written whole or not at all.
#[derive(Debug)]
pub struct Output(PathBuf);

impl Output {
    /// Fails now, before any long work, if `path` cannot be written, is one of `inputs`, or is data
    /// that exists.
    pub fn new(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let (name, mut output) = (path.display(), Self(path.into()));
        if let Ok(existing) = path.canonicalize() {
            ensure!(existing.is_file(), "{name} is not a regular file");
            let mut inputs = inputs.into_iter().flat_map(|input| input.as_ref().canonicalize());
            ensure!(
                inputs.all(|input| input != existing),
                "{name} is an input, and would be overwritten"
            );
            let extension = existing.extension().unwrap_or_default();
            ensure!(
                DATA_EXTENSIONS.iter().all(|known| !extension.eq_ignore_ascii_case(known)),
                "{name} is a data file, and would be overwritten"
            );
            // Through any link, as other programs write.
            output.0 = existing;
        } else {
            ensure!(!path.is_symlink(), "{name} is a link to no file");
            ensure!(path != "-", "the output must be a file; for one named `-`, write `./-`");
        }
        // Not kept, so that Ctrl-C during the work leaves nothing behind.
        output.partial()?;
        Ok(output)
    }

    /// Where to write, for a library that replaces a file whole by itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Replaces the file with `contents`, unless that fails.
    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 16, self.partial()?);
        contents(&mut writer)?;
        let finish = || anyhow::Ok(writer.into_inner()?.persist(&self.0)?);
        finish().map(drop).with_context(|| self.unwritable())
    }

    fn partial(&self) -> Result<NamedTempFile> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let folder = std::path::absolute(&self.0)?.with_file_name("");
        ensure!(folder.is_dir(), "{}: its folder does not exist", self.unwritable());
        let file =
            builder.suffix(".partial").tempfile_in(folder).with_context(|| self.unwritable())?;
        // What was private stays so.
        if let Ok(earlier) = self.0.metadata() {
            file.as_file()
                .set_permissions(earlier.permissions())
                .with_context(|| self.unwritable())?;
        }
        Ok(file)
    }

    fn unwritable(&self) -> String {
        format!("cannot write {}", self.0.display())
    }
}
