//! HDF5 keeps strings of any length in heaps. It walks a heap by its objects' sizes, and so never
//! gets past one whose size is zero.

use std::io;

use positioned_io::ReadAt;

use super::widths::Widths;

/// How a heap starts: its signature and its version.
const START: &[u8] = b"GCOL\x01";
/// Of a heap and of each object in it. The last eight are its size, and any padding.
const HEADER_BYTES: u64 = 16;

/// Fails if `bytes`, which were read at `offset`, start a heap whose objects do not fill it.
pub(super) fn check(
    file: &impl ReadAt,
    offset: u64,
    bytes: &[u8],
    widths: Widths,
) -> io::Result<()> {
    if bytes.starts_with(START) && !is_whole(file, offset, widths).unwrap_or(false) {
        return Err(io::Error::other(format!("the heap of strings at byte {offset} is damaged")));
    }
    Ok(())
}

fn is_whole(file: &impl ReadAt, offset: u64, widths: Widths) -> io::Result<bool> {
    let end = offset.saturating_add(Header::read(file, offset, widths)?.size);
    let mut at = offset + HEADER_BYTES;
    // A rest that is too short for a header is free space.
    while end.saturating_sub(at) >= HEADER_BYTES {
        let object = Header::read(file, at, widths)?;
        if object.size > end - at {
            return Ok(false);
        }
        // Object 0 is the free space, whose size includes its header.
        let taken = match object.index {
            0 => object.size,
            _ => (object.size.saturating_add(7) & !7).saturating_add(HEADER_BYTES),
        };
        if taken < HEADER_BYTES {
            return Ok(false);
        }
        at = at.saturating_add(taken);
    }
    Ok(at <= end)
}

struct Header {
    index: u16,
    size: u64,
}

impl Header {
    fn read(file: &impl ReadAt, offset: u64, widths: Widths) -> io::Result<Self> {
        let mut words = [[0; 8]; 2];
        file.read_exact_at(offset, words.as_flattened_mut())?;
        // The library leaves what was in its memory as padding.
        words[1][widths.length.min(8)..].fill(0);
        let [first, size] = words.map(u64::from_le_bytes);
        Ok(Self { index: first as u16, size })
    }
}
