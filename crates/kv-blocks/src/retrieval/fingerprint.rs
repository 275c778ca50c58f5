//! A fingerprint holds, for each of 1,024 fixed random directions, how far any token's key goes in it.
//!
//! A mean of keys is mostly the commonest tokens. A maximum counts a token once however often it
//! comes, so an excerpt shares many of its maxima with its block, and like tokens share some.

use xxhash_rust::xxh3::xxh3_64;

use crate::{Geometry, Rope};

/// A fingerprint is of the keys of the last of so many layers, so a query needs no deeper ones.
pub const RETRIEVAL_LAYERS: usize = 4;

const DIRECTIONS: usize = 1024;
/// Tokens that are transformed side by side.
const LANES: usize = 8;

pub(crate) type Fingerprint = [i8; DIRECTIONS];

/// `keys` are row-major, of `geometry` and from `position` on. `None` unless they are finite.
pub(crate) fn fingerprint(
    keys: &[u8],
    geometry: Geometry,
    position: usize,
    rope: &Rope,
) -> Option<Fingerprint> {
    let Geometry { layers, kv_heads, key_dim, dtype, .. } = geometry;
    let layer = keys
        .chunks_exact(keys.len() / layers)
        .nth(layers.min(RETRIEVAL_LAYERS) - 1)
        .unwrap_or_default();
    let mut numbers = vec![0.0; layer.len() / dtype.size()];
    dtype.widen(layer, &mut numbers);
    if !numbers.iter().all(|number| number.is_finite()) {
        return None;
    }
    let (tokens, channels) = (numbers.len() / (kv_heads * key_dim), kv_heads * key_dim);

    // By token, and turned back to position 0.
    let mut rows = Vec::with_capacity(numbers.len());
    for token in 0..tokens {
        let turn = (rope.side == 0).then(|| rope.turn(-(position as f64 + token as f64)));
        for head in numbers.chunks_exact_mut(tokens * key_dim) {
            let row = &mut head[token * key_dim..][..key_dim];
            turn.iter().for_each(|turn| turn(row));
            rows.extend_from_slice(row);
        }
    }
    standardise_channels(&mut rows, channels);
    let mut farthest =
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => farthest(&rows, channels));
    standardise_channels(&mut farthest, 1);
    Some(farthest.map(|number| (number * 24.0).round().clamp(-127.0, 127.0) as i8))
}

/// By the rows' own statistics, so that one query needs no others.
fn standardise_channels(rows: &mut [f32], channels: usize) {
    let (count, mut moments) = ((rows.len() / channels) as f64, vec![[0.0; 2]; channels]);
    for row in rows.chunks_exact(channels) {
        for (&number, [sum, squares]) in row.iter().zip(&mut moments) {
            (*sum, *squares) =
                (*sum + f64::from(number) / count, *squares + f64::from(number).powi(2) / count);
        }
    }
    let factors: Vec<_> = moments
        .iter()
        .map(|[mean, square]| {
            (*mean as f32, (square - mean * mean).max(1e-12).sqrt().recip() as f32)
        })
        .collect();
    for row in rows.chunks_exact_mut(channels) {
        row.iter_mut()
            .zip(&factors)
            .for_each(|(number, (mean, factor))| *number = (*number - mean) * factor);
    }
}

/// The directions are rows of a Hadamard matrix, after channels are scattered with random signs.
#[inline(always)]
fn farthest(rows: &[f32], channels: usize) -> [f32; DIRECTIONS] {
    let scatter = (0..channels.next_multiple_of(DIRECTIONS)).map(|slot| {
        let random = xxh3_64(&(slot as u64).to_le_bytes());
        // The first round has every channel once.
        (
            if slot < channels { slot } else { (random >> 1) as usize % channels },
            if random & 1 == 0 { 1.0 } else { -1.0 },
        )
    });
    let (scatter, mut farthest): (Vec<(usize, f32)>, _) =
        (scatter.collect(), [[f32::MIN; LANES]; DIRECTIONS]);
    let mut columns = vec![[0.0; LANES]; channels];
    for group in rows.chunks(LANES * channels) {
        for (lane, row) in (0..LANES).zip(group.chunks_exact(channels).cycle()) {
            let factor =
                row.iter().map(|number| number * number).sum::<f32>().max(1e-12).sqrt().recip();
            columns.iter_mut().zip(row).for_each(|(column, number)| column[lane] = number * factor);
        }
        let mut mixed = [[0.0f32; LANES]; DIRECTIONS];
        for (slot, &(channel, sign)) in scatter.iter().enumerate() {
            (0..LANES)
                .for_each(|lane| mixed[slot % DIRECTIONS][lane] += sign * columns[channel][lane]);
        }
        for half in (0..DIRECTIONS.ilog2()).map(|level| LANES << level) {
            for span in mixed.as_flattened_mut().chunks_exact_mut(2 * half) {
                let (low, high) = span.split_at_mut(half);
                low.iter_mut().zip(high).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
            }
        }
        for (most, &reach) in farthest.as_flattened_mut().iter_mut().zip(mixed.as_flattened()) {
            *most = if reach > *most { reach } else { *most };
        }
    }
    farthest.map(|lanes| lanes.into_iter().fold(f32::MIN, f32::max))
}
