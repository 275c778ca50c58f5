//! Parts of a file, mapped into memory.
//!
//! To touch a mapped page that was cut from its file, or that the disk cannot read, raises SIGBUS. The
//! `guard` puts zeros there instead and notes the loss, so that the batch ends with an error.

#![allow(unsafe_code, reason = "a batch uses a fifth of its cells' bytes, in 600-byte pieces")]

#[cfg(unix)]
mod guard;

/// Windows does not let a mapped file shrink.
#[cfg(not(unix))]
mod guard {
    pub(super) fn add(_: &[u8], _: &super::Loss) {}

    pub(super) fn remove(_: &[u8]) {}

    pub(in crate::file) fn is_guarded() -> bool {
        true
    }
}

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use memmap2::{Mmap, MmapOptions};

pub(super) use self::guard::is_guarded;

/// Whether zeros have taken the place of any of a file's maps. Clones share the answer.
#[derive(Clone, Default)]
pub(super) struct Loss(Arc<AtomicBool>);

impl Loss {
    pub(super) fn has_happened(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// Touch its bytes only while [`is_guarded`].
pub(super) struct Map(Mmap);

impl Map {
    pub(super) fn new(file: &File, offset: u64, len: usize, loss: &Loss) -> io::Result<Self> {
        // SAFETY: the bytes stay readable whatever happens to the file, but may change. So the kernel
        // checks each index that it reads where it uses it, and the batch's result is then dropped.
        let map = unsafe { MmapOptions::new().offset(offset).len(len).map(file) }?;
        guard::add(&map, loss);
        Ok(Self(map))
    }
}

impl Deref for Map {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        guard::remove(&self.0);
    }
}
