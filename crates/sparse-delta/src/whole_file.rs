//! Opening a file, and replacing one whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// It looks first, as opening a named pipe would wait for a writer.
pub(crate) fn open_regular(path: &Path) -> io::Result<File> {
    expect_regular(&path.metadata()?)?;
    File::open(path)
}

fn expect_regular(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        Err(io::Error::other("it is a folder"))
    } else if !metadata.is_file() {
        Err(io::Error::other("it is a pipe or a device, not a regular file"))
    } else {
        Ok(())
    }
}

/// Writes through any link, and keeps the permissions of the file that was there.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let earlier = path.metadata().ok();
    let target = match &earlier {
        Some(earlier) => expect_regular(earlier).and_then(|()| path.canonicalize())?,
        None if path.is_symlink() => return Err(io::Error::other("it is a link to no file")),
        None => path.into(),
    };
    let mut partial = partial_file(&target)?;
    if let Some(earlier) = earlier {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // These fail where the user may not give a file away, and it then stays theirs.
            _ = fchown(partial.as_file(), None, Some(earlier.gid()));
            _ = fchown(partial.as_file(), Some(earlier.uid()), None);
        }
        partial.as_file().set_permissions(earlier.permissions())?;
    }
    partial.write_all(contents)?;
    partial.as_file().sync_all()?;
    partial.persist(target)?;
    Ok(())
}

/// A file that will become `path`, and is deleted if it is dropped before.
pub(crate) fn partial_file(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder
        .prefix("sparse-delta-")
        .suffix(".partial")
        .tempfile_in(std::path::absolute(path)?.with_file_name(""))
}
