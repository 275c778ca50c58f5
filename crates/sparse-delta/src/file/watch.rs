//! Notices that an open file has changed.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::SystemTime;

/// Length and modification time.
type Stamp = (u64, Option<SystemTime>);

static LIVE: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());

pub(super) struct Watch {
    file: File,
    opened_as: Stamp,
}

impl Watch {
    pub(super) fn open(path: &Path) -> io::Result<Arc<Self>> {
        let file = File::open(path)?;
        let opened_as = stamp(&file)?;
        if opened_as.0 == 0 {
            return Err(io::Error::other("the file is empty"));
        }
        let mut live = LIVE.lock().unwrap_or_else(PoisonError::into_inner);
        live.retain(|watch| watch.strong_count() > 0);
        // HDF5 shares what it has read among all handles to a file, so a new one would be stale too.
        let became_this = |other: Arc<Self>| {
            other.opened_as != opened_as && stamp(&other.file).is_ok_and(|now| now == opened_as)
        };
        if live.iter().filter_map(Weak::upgrade).any(became_this) {
            return Err(io::Error::other(
                "it has changed while open; drop every handle to it first",
            ));
        }
        let watch = Arc::new(Self { file, opened_as });
        live.push(Arc::downgrade(&watch));
        Ok(watch)
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn has_changed(&self) -> bool {
        !stamp(&self.file).is_ok_and(|now| now == self.opened_as)
    }
}

fn stamp(file: &File) -> io::Result<Stamp> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}
