//! Undoes a chunk's filters. The library would hold its one lock meanwhile.

use hdf5::filters::Filter;
use kindling_tensor::Buffer;

const CHECKSUM: usize = 4;

pub(super) fn is_ours(filter: &Filter) -> bool {
    matches!(filter, Filter::Deflate(_) | Filter::LZF | Filter::Shuffle | Filter::Fletcher32)
}

/// Those of `filters` that were applied to a chunk. Bit n of `skipped` says that filter n was not.
pub(super) fn applied(
    filters: &[Filter],
    skipped: u32,
) -> impl DoubleEndedIterator<Item = &Filter> {
    filters
        .iter()
        .zip(0..32)
        .filter(move |(_, bit)| skipped >> bit & 1 == 0)
        .map(|(filter, _)| filter)
}

/// A buffer whose first `len` bytes are the chunk's elements, of `size` bytes each.
pub(super) fn undo<'a>(
    filters: impl DoubleEndedIterator<Item = &'a Filter>,
    mut buffer: Buffer,
    size: usize,
    len: usize,
) -> Result<Buffer, String> {
    let mut used = buffer.len();
    for filter in filters.rev() {
        let input = &buffer[..used];
        if *filter == Filter::Fletcher32 {
            let checked = input.split_last_chunk::<CHECKSUM>();
            let checked =
                checked.filter(|(data, sum)| has_checksum(data, u32::from_le_bytes(**sum)));
            used = checked.ok_or("its checksum is wrong")?.0.len();
            continue;
        }
        // A checksum may be inside the compression.
        let mut output =
            Buffer::new(used.max(len + CHECKSUM)).map_err(|error| error.to_string())?;
        used = match filter {
            Filter::Shuffle => unshuffle(input, size, &mut output),
            Filter::LZF => inflate_lzf(input, &mut output),
            _ => libdeflater::Decompressor::new().zlib_decompress(input, &mut output).ok(),
        }
        .ok_or_else(|| format!("{filter:?} cannot decode it"))?;
        buffer = output;
    }
    if used == len { Ok(buffer) } else { Err(format!("it holds {used} bytes, not {len}")) }
}

/// Fletcher's two sums of big-endian 16-bit words, modulo 65,535.
fn has_checksum(data: &[u8], stored: u32) -> bool {
    const MODULUS: u64 = 65_535;
    let (mut low, mut high) = (0, 0);
    for part in data.chunks(1 << 20) {
        let (words, odd) = part.as_chunks();
        for word in words.iter().copied().chain(odd.first().map(|&byte| [byte, 0])) {
            low += u64::from(u16::from_be_bytes(word));
            high += low;
        }
        (low, high) = (low % MODULUS, high % MODULUS);
    }
    [low, high] == [stored & 0xffff, stored >> 16].map(|sum| u64::from(sum) % MODULUS)
}

/// The input has all first bytes, then all second bytes, and so on.
fn unshuffle(input: &[u8], size: usize, output: &mut [u8]) -> Option<usize> {
    fn interleave<const SIZE: usize>(input: &[u8], output: &mut [[u8; SIZE]]) {
        let planes: [_; SIZE] =
            std::array::from_fn(|byte| &input[byte * output.len()..][..output.len()]);
        output
            .iter_mut()
            .enumerate()
            .for_each(|(at, element)| *element = planes.map(|plane| plane[at]));
    }
    let (output, whole) = (output.get_mut(..input.len())?, input.len() / size * size);
    output[whole..].copy_from_slice(&input[whole..]);
    match size {
        2 => interleave::<2>(input, output.as_chunks_mut().0),
        4 => interleave::<4>(input, output.as_chunks_mut().0),
        8 => interleave::<8>(input, output.as_chunks_mut().0),
        _ => output.copy_from_slice(input),
    }
    Some(input.len())
}

/// Attention's runs are a few bytes long, so each is copied as one fixed block where there is room.
/// The `lzf` crate copies byte by byte.
fn inflate_lzf(input: &[u8], output: &mut [u8]) -> Option<usize> {
    const BLOCK: usize = 32;
    let (mut read, mut written) = (0, 0);
    while let Some(&control) = input.get(read) {
        let mut len = usize::from(control >> 5);
        if len == 0 {
            len = usize::from(control) + 1;
            let (from, to) = (&input[read + 1..], &mut output[written..]);
            match (from.first_chunk::<BLOCK>(), to.first_chunk_mut()) {
                (Some(from), Some(to)) => *to = *from,
                _ => to.get_mut(..len)?.copy_from_slice(from.get(..len)?),
            }
            read += 1 + len;
        } else {
            if len == 7 {
                read += 1;
                len += usize::from(*input.get(read)?);
            }
            let distance =
                usize::from(u16::from_be_bytes([control & 31, *input.get(read + 1)?])) + 1;
            let from = written.checked_sub(distance)?;
            (len, read) = (len + 2, read + 2);
            if len <= distance.min(8) && written + 8 <= output.len() {
                output.copy_within(from..from + 8, written);
            } else {
                let window = output.get_mut(from..written + len)?;
                (0..len).for_each(|at| window[distance + at] = window[at]);
            }
        }
        written += len;
    }
    Some(written)
}

#[cfg(test)]
mod tests {
    use rand_mt::Mt;

    use super::*;

    #[test]
    fn lzf_repeats_overlap_and_noise_never_panics() {
        let mut output = [0; 300];
        assert_eq!(inflate_lzf(&[1, b'a', b'b', 0b011_00000, 1, 0, b'c'], &mut output), Some(8));
        assert_eq!(&output[..8], b"abababac");
        let mut random = Mt::new(0);
        for len in (0..20_000).map(|case| case % 90) {
            let noise: Vec<_> =
                (0..len).map(|_| random.next_u32() as u8 & 0b1110_0011 >> (len % 4)).collect();
            assert!(inflate_lzf(&noise, &mut output).is_none_or(|len| len <= output.len()));
        }
    }
}
