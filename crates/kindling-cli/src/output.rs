use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

use crate::interrupt::{PartialFolder, end_if_interrupted};

/// No command replaces these, as they may be the only copy of a recording or a cache.
const DATA_EXTENSIONS: [&str; 4] = ["eng", "h5", "hdf5", "parquet"];

/// A file that is written whole or not at all.
///
/// It is written through any link, keeps the permissions of the file that it replaces, and is synced
/// before it takes its name. Once there has been an `Output`, a signal such as Ctrl-C deletes what is
/// unfinished before it ends the process. A signal that was ignored stays so.
#[derive(Debug)]
pub struct Output {
    path: PathBuf,
    may_replace: bool,
}

impl Output {
    /// Fails now, before any long work, if `path` cannot be written, is one of `inputs`, or is data
    /// that exists.
    pub fn new(path: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let name = path.display();
        let mut output = Self { path: path.into(), may_replace: true };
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
            output.path = existing;
        } else {
            ensure!(!path.is_symlink(), "{name} is a link to no file");
            ensure!(!path.exists(), "{name} is not a regular file");
            ensure!(path != "-", "the output must be a file; for one named `-`, write `./-`");
            // `file_name` passes over a closing `/`, on which the last step of a write would fail.
            let file_name = path.file_name().unwrap_or_default().as_encoded_bytes();
            ensure!(
                path.as_os_str().as_encoded_bytes().ends_with(file_name),
                "{name} names a folder, and the output must be a file"
            );
        }
        // Not kept, so that even a process that is killed during the work leaves nothing behind.
        output.partial_folder()?;
        Ok(output)
    }

    /// As [`Self::new`], for a file that must not exist, now or when it is written.
    pub fn fresh(path: &Path) -> Result<Self> {
        let name = path.display();
        ensure!(!path.exists(), "{name} exists already; delete it, or choose another name");
        Ok(Self { may_replace: false, ..Self::new(path, None::<&Path>)? })
    }

    /// Where the file will be, past any link.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the file with `contents`, unless that fails.
    pub fn write(self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let unwritable = self.unwritable();
        self.write_at(|path| {
            let file = File::create_new(path).context(unwritable.clone())?;
            let mut writer = BufWriter::with_capacity(1 << 16, file);
            contents(&mut writer)?;
            writer.flush().context(unwritable)
        })
    }

    /// As [`Self::write`], for a library that wants a path: `create` makes the file at the one that it
    /// is given, which is in an empty folder.
    pub fn write_at<T>(self, create: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let folder = self.partial_folder()?;
        let partial = folder.path().join(self.path.file_name().unwrap_or_default());
        let outcome = create(&partial)?;
        self.put_in_place(&partial).with_context(|| self.unwritable())?;
        Ok(outcome)
    }

    fn partial_folder(&self) -> Result<PartialFolder> {
        let parent = self.parent()?;
        ensure!(parent.is_dir(), "{}: its folder does not exist", self.unwritable());
        PartialFolder::new_in(&parent).with_context(|| self.unwritable())
    }

    fn put_in_place(&self, partial: &Path) -> Result<()> {
        let file = File::options().write(true).open(partial)?;
        let like = match self.path.metadata() {
            Ok(earlier) => earlier,
            // A library may have made its file private. A new one shows what is usual here.
            Err(_) => File::create_new(partial.with_file_name(".kindling-mode"))?.metadata()?,
        };
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may keep another's file theirs, and only a member may keep its group.
            _ = fchown(&file, None, Some(like.gid()));
            _ = fchown(&file, Some(like.uid()), None);
        }
        if file.metadata()?.permissions() != like.permissions() {
            file.set_permissions(like.permissions())?;
        }
        file.sync_all()?;
        drop(file);

        end_if_interrupted();
        if self.may_replace {
            fs::rename(partial, &self.path)?;
        } else {
            TempPath::try_from_path(partial)?.persist_noclobber(&self.path)?;
        }
        // Not every system can sync a folder, and the file is in place either way.
        _ = File::open(self.parent()?).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn parent(&self) -> Result<PathBuf> {
        Ok(std::path::absolute(&self.path)?.with_file_name(""))
    }

    fn unwritable(&self) -> String {
        format!("cannot write {}", self.path.display())
    }
}
