//! Notices that an open file has changed.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use super::disk;
use crate::whole_file::open_regular;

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

    /// How long a write may still get this stamp's time, as the clock of file times ticks slowly.
    fn rest_of_tick(self) -> Option<Duration> {
        let modified = self.modified?;
        let is_whole_second =
            modified.duration_since(SystemTime::UNIX_EPOCH).ok()?.subsec_nanos() == 0;
        let tick = Duration::from_millis(if is_whole_second { 2000 } else { 10 });
        tick.checked_sub(modified.elapsed().ok()?)
    }
}

pub(super) struct Watch {
    file: File,
    len: u64,
    /// The last that had the contents which were opened, or `None` once they have changed.
    stamp: Mutex<Option<Stamp>>,
}

impl Watch {
    pub(super) fn open(path: &Path) -> io::Result<Arc<Self>> {
        let file = open_regular(path)?;
        let opened_as = stamp(&file)?;
        if opened_as.len == 0 {
            return Err(io::Error::other("the file is empty"));
        }
        // After these waits, any write that could change what we read changes the stamp too.
        std::thread::sleep(opened_as.rest_of_tick().unwrap_or_default());
        disk::wait_for_write(&file);
        Ok(Arc::new(Self { file, len: opened_as.len, stamp: Some(opened_as).into() }))
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn has_changed(&self) -> bool {
        let mut last = self.stamp.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(earlier) = *last {
            *last = stamp(&self.file).ok().filter(|now| now.has_contents_of(earlier));
        }
        last.is_none()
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
