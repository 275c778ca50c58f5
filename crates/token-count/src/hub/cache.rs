//! One model's folder in the cache that Python's `huggingface_hub` also uses.
//!
//! ```text
//! refs/BRANCH             the commit that a branch or a tag stands for
//! blobs/DIGEST            a file's contents
//! snapshots/COMMIT/NAME   a link to a blob
//! .no_exist/COMMIT/NAME   says that the commit has no such file
//! replaced/               copies of blobs that did not match their digests; Python has none
//! ```
//!
//! Everything is written under a name of its own and then renamed, so nobody needs a lock.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::digest::{Digest, is_commit};

/// Other programs may have cached an error page in a file's place, so a file is checked at each use.
/// Only weights are larger than this, and reading those twice would be felt.
const CHECKED_UP_TO_BYTES: u64 = 64 << 20;

pub(super) struct Cache {
    pub(super) folder: PathBuf,
    symlinks: bool,
}

/// What the cache knows of a file in a commit.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    Present,
    Absent,
    /// The commit has the file, but these are not its contents.
    Damaged,
    Unknown,
}

impl Entry {
    pub(super) fn is_settled(self) -> bool {
        matches!(self, Self::Present | Self::Absent)
    }
}

impl Cache {
    pub(super) fn new(root: &Path, repository: &str, symlinks: bool) -> Self {
        Self { folder: root.join(format!("models--{}", repository.replace('/', "--"))), symlinks }
    }

    pub(super) fn reference(&self, revision: &str) -> PathBuf {
        self.folder.join("refs").join(revision)
    }

    pub(super) fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    fn blob(&self, digest: &Digest) -> PathBuf {
        self.folder.join("blobs").join(digest.as_str())
    }

    fn absence(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(name)
    }

    pub(super) fn commit_of(&self, revision: &str) -> Option<String> {
        if is_commit(revision) {
            return Some(revision.into());
        }
        let commit = fs::read_to_string(self.reference(revision)).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| is_commit(commit))
    }

    pub(super) fn entry(&self, commit: &str, name: &str) -> Entry {
        let path = self.snapshot(commit).join(name);
        match path.metadata() {
            Ok(file) if file.len() > CHECKED_UP_TO_BYTES || is_intact(&path) => Entry::Present,
            _ if path.is_symlink() => Entry::Damaged,
            _ if self.absence(commit, name).is_file() => Entry::Absent,
            _ => Entry::Unknown,
        }
    }

    pub(super) fn has_blob(&self, digest: &Digest) -> bool {
        digest.matches(&self.blob(digest)).unwrap_or(false)
    }

    /// A file to download into. It is deleted unless it is given to [`Self::keep_blob`].
    pub(super) fn new_blob(&self) -> io::Result<NamedTempFile> {
        create_in(&self.folder.join("blobs"), |path| File::create_new(path))
    }

    pub(super) fn keep_blob(&self, file: NamedTempFile, digest: &Digest) -> io::Result<()> {
        file.as_file().sync_all()?;
        let blob = self.blob(digest);
        // What looks like damage may be a user's edit, made through the link in a snapshot.
        if blob.exists() && !self.has_blob(digest) {
            let copy = self.folder.join("replaced").join(Digest::of(&blob)?.as_str());
            replace(&copy, |path| fs::copy(&blob, path).map(drop))?;
        }
        file.persist(blob)?;
        Ok(())
    }

    pub(super) fn set_present(&self, commit: &str, name: &str, digest: &Digest) -> io::Result<()> {
        let depth = name.split('/').count() + 1;
        let target = format!("{}blobs/{}", "../".repeat(depth), digest.as_str());
        replace(&self.snapshot(commit).join(name), |path| {
            if self.symlinks && symlink(&target, path).is_ok() {
                return Ok(());
            }
            fs::copy(self.blob(digest), path).map(drop)
        })
    }

    pub(super) fn set_absent(&self, commit: &str, name: &str) -> io::Result<()> {
        replace(&self.absence(commit, name), |path| fs::write(path, ""))
    }

    pub(super) fn set_commit(&self, revision: &str, commit: &str) -> io::Result<()> {
        // Python takes a reference without a snapshot for damage.
        fs::create_dir_all(self.snapshot(commit))?;
        replace(&self.reference(revision), |path| fs::write(path, commit))
    }
}

/// Only a link says which digest its file should have.
fn is_intact(path: &Path) -> bool {
    let digest = path.read_link().ok().and_then(|blob| Digest::parse(blob.file_name()?.to_str()?));
    digest.is_none_or(|digest| digest.matches(path).unwrap_or(false))
}

/// Unlike tempfile's own files, what `create` makes has the usual permissions, so users can share a cache.
fn create_in<T>(
    folder: &Path,
    create: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<NamedTempFile<T>> {
    fs::create_dir_all(folder)?;
    tempfile::Builder::new().rand_bytes(12).suffix(".incomplete").make_in(folder, create)
}

fn replace(path: &Path, create: impl FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    let folder = path.parent().expect("every path is within the model's folder");
    Ok(create_in(folder, create)?.persist(path)?)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(not(unix))]
fn symlink(_target: &str, _link: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
