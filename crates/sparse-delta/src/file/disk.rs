//! Bytes of the open file, read by us and not by the library.

#![allow(unsafe_code, reason = "std cannot ask about the page cache, or advise it")]

use std::fs::File;
use std::io;
use std::ops::Range;

use kindling_tensor::Buffer;
use positioned_io::ReadAt;

pub(super) fn read(file: &File, offset: u64, len: usize) -> io::Result<Buffer> {
    let mut buffer = Buffer::new(len).map_err(io::Error::other)?;
    file.read_exact_at(offset, &mut buffer)?;
    Ok(buffer)
}

/// Starts reading the pages of these ascending ranges, and waits for none.
pub(super) fn read_ahead(file: &File, ranges: impl Iterator<Item = Range<u64>>) {
    const PAGE: u64 = 4096;
    // Linux may read no more than this for one call.
    const PIECE: u64 = 128 << 10;
    let mut pages =
        ranges.map(|range| range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE)).peekable();
    while let Some(mut run) = pages.next() {
        while let Some(next) = pages.next_if(|next| (run.start..=run.end).contains(&next.start)) {
            run.end = run.end.max(next.end);
        }
        for start in run.clone().step_by(PIECE as usize) {
            system::will_need(file, start, PIECE.min(run.end - start));
        }
    }
}

pub(super) use system::{is_cached, wait_for_write};

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod system {
    use std::fs::File;
    use std::os::fd::AsRawFd;

    pub(super) fn will_need(file: &File, offset: u64, len: u64) {
        // SAFETY: advice touches no memory of ours.
        unsafe {
            libc::posix_fadvise(
                file.as_raw_fd(),
                offset as i64,
                len as i64,
                libc::POSIX_FADV_WILLNEED,
            )
        };
    }

    /// Returns once a write that is under way has ended. It set the file's time when it began.
    pub(in crate::file) fn wait_for_write(file: &File) {
        // SAFETY: a seek touches no memory of ours. This kind takes the lock that a write holds.
        unsafe { libc::lseek(file.as_raw_fd(), 0, libc::SEEK_DATA) };
    }

    /// Whether a byte is in the page cache. `mincore` would not tell for a file of another user's.
    pub(in crate::file) fn is_cached(file: &File, offset: u64) -> bool {
        let mut byte = 0u8;
        let vector = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        // SAFETY: the one vector is of one byte, which outlives the call.
        unsafe { libc::preadv2(file.as_raw_fd(), &vector, 1, offset as i64, libc::RWF_NOWAIT) == 1 }
    }
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod system {
    pub(super) fn will_need(_: &std::fs::File, _: u64, _: u64) {}

    pub(in crate::file) fn wait_for_write(_: &std::fs::File) {}

    pub(in crate::file) fn is_cached(_: &std::fs::File, _: u64) -> bool {
        true
    }
}
