//! sparse-delta's decoding of an HDF5 chunk. An input is a byte of skipped filters, one that picks the
//! element's size, two of the chunk's length, and then what the file would hold.

use hdf5::filters::Filter;
use kindling_tensor::Buffer;

// It is private, and through a file the library's own code would take most of the time.
#[path = "../../crates/sparse-delta/src/file/filters.rs"]
mod filters;

const FILTERS: [Filter; 5] =
    [Filter::Fletcher32, Filter::Shuffle, Filter::LZF, Filter::Deflate(4), Filter::Fletcher32];
const ALL_BUT_LZF: u8 = 0b11011;

pub(crate) fn read(bytes: &[u8]) -> bool {
    assert!(FILTERS.iter().all(filters::is_ours));
    let &[skipped, size, low, high, ref stored @ ..] = bytes else { return false };
    let undo = |skipped: u8, len| {
        let mut buffer = Buffer::new(stored.len()).unwrap();
        buffer.copy_from_slice(stored);
        let applied = filters::applied(&FILTERS, skipped.into());
        filters::undo(applied, buffer, 1 << (size % 4), len)
            .map(|buffer| buffer[..len].to_vec())
            .ok()
    };
    let plain = plain_lzf(stored);
    assert_eq!(undo(ALL_BUT_LZF, plain.as_ref().map_or(stored.len(), Vec::len)), plain);
    undo(skipped, u16::from_le_bytes([low, high]).into()).is_some()
}

fn plain_lzf(mut input: &[u8]) -> Option<Vec<u8>> {
    let mut output = Vec::new();
    let mut next = || input.split_off_first().map(|&byte| usize::from(byte));
    while let Some(control) = next() {
        if control < 32 {
            for _ in 0..=control {
                output.push(next()? as u8);
            }
            continue;
        }
        let len = 2 + control / 32 + if control / 32 == 7 { next()? } else { 0 };
        let from = output.len().checked_sub(control % 32 * 256 + next()? + 1)?;
        (from..from + len).for_each(|at| output.push(output[at]));
    }
    Some(output)
}
