//! Notices that an open file has changed.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::SystemTime;

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    /// When the inode last changed, which a writer cannot set back as it can the time above.
    changed: [i64; 2],
    /// Links, mode and owners. A change of these explains one of the inode.
    status: [u64; 4],
}

impl Stamp {
    fn has_contents_of(self, earlier: Self) -> bool {
        (self.len, self.modified) == (earlier.len, earlier.modified)
            && (self.changed == earlier.changed || self.status != earlier.status)
    }
}

static LIVE: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

pub(super) struct Watch {
    file: File,
    len: u64,
    /// The last that had the contents which were opened.
    stamp: Mutex<Stamp>,
}

impl Watch {
    pub(super) fn open(path: &Path) -> io::Result<Arc<Self>> {
        let file = File::open(path)?;
        if file.metadata()?.is_dir() {
            return Err(io::Error::other("it is a folder"));
        }
        let opened_as = stamp(&file)?;
        if opened_as.len == 0 {
            return Err(io::Error::other("the file is empty"));
        }
        let mut live = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
        live.retain(|watch| watch.strong_count() > 0);
        // HDF5 shares what it has read among all handles to a file, so a new one would be stale too.
        let became_this = |other: Arc<Self>| {
            other.has_changed() && stamp(&other.file).is_ok_and(|now| now == opened_as)
        };
        if live.iter().filter_map(Weak::upgrade).any(became_this) {
            return Err(io::Error::other(
                "it has changed while open; drop every handle to it first",
            ));
        }
        let watch = Arc::new(Self { file, len: opened_as.len, stamp: opened_as.into() });
        live.push(Arc::downgrade(&watch));
        Ok(watch)
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn has_changed(&self) -> bool {
        let mut last = self.stamp.lock().unwrap_or_else(PoisonError::into_inner);
        let same = stamp(&self.file).ok().filter(|now| now.has_contents_of(*last));
        same.inspect(|&now| *last = now).is_none()
    }
}

fn stamp(file: &File) -> io::Result<Stamp> {
    let metadata = file.metadata()?;
    #[cfg(unix)]
    let (changed, status) = {
        use std::os::unix::fs::MetadataExt;
        let (mode, user, group) =
            (metadata.mode().into(), metadata.uid().into(), metadata.gid().into());
        ([metadata.ctime(), metadata.ctime_nsec()], [metadata.nlink(), mode, user, group])
    };
    #[cfg(not(unix))]
    let (changed, status) = Default::default();
    Ok(Stamp { len: metadata.len(), modified: metadata.modified().ok(), changed, status })
}
