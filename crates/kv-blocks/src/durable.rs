//! Changes to files that survive a crash whole, or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Write,
    Sync,
    Rename,
    SyncFolder,
    Remove,
}

/// Runs before each step, and may fail it. Tests use it to see the order, and to inject faults.
pub(crate) type Hook = Box<dyn Fn(Step) -> io::Result<()> + Send + Sync>;

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) hook: Option<Hook>,
}

impl Files {
    /// Makes `parts` the contents of `path`, for its owner alone. It is durable after
    /// [`Self::sync_folder`].
    ///
    /// A caller that has the folder locked gives a fixed `temporary` name, so that a killed writer's
    /// remains are replaced.
    pub(crate) fn put(
        &self,
        path: &Path,
        temporary: Option<&str>,
        parts: &[&[u8]],
    ) -> io::Result<()> {
        let (folder, mut builder) = (folder_of(path), tempfile::Builder::new());
        if let Some(name) = temporary {
            remove_if_present(&folder.join(name))?;
            builder.prefix(name).rand_bytes(0);
        }
        let mut file = builder.tempfile_in(folder)?;
        self.step(Step::Write, || {
            parts.iter().try_for_each(|part| file.as_file_mut().write_all(part))
        })?;
        self.step(Step::Sync, || file.as_file().sync_all())?;
        self.step(Step::Rename, || Ok(file.persist(path).map(drop)?))
    }

    pub(crate) fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        // Windows cannot open a folder.
        self.step(Step::SyncFolder, || {
            if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
        })
    }

    pub(crate) fn remove(&self, path: &Path) -> io::Result<()> {
        self.step(Step::Remove, || remove_if_present(path))
    }

    fn step(&self, step: Step, run: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.hook.as_ref().map_or(Ok(()), |hook| hook(step)).and_then(|()| run())
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub(crate) fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
