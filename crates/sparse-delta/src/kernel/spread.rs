//! The gradient of `project`: each row's gradient, added by its picks to the table's rows.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use rayon::prelude::*;

use super::Pick;
use crate::table::{TILE, Tile};

/// Tasks to aim for. It is not the number of threads, which must change no bit.
const TASKS: usize = 8;

/// Fills the table's `output` from the features' `gradient`, both with rows of `width`, on all threads.
pub(crate) fn spread_rows<'a>(
    picks_of: impl Fn(usize) -> &'a [Pick] + Sync,
    gradient: &[f32],
    width: usize,
    output: &mut [f32],
) {
    let (rows, genes, tiles) = (gradient.len() / width, output.len() / width, width.div_ceil(TILE));
    // A task sums into a tile of its own, which must be worth clearing and merging.
    let parts = (rows / (2 * genes)).clamp(1, TASKS.div_ceil(tiles));
    let task = |task: usize| {
        let (first_column, part) = (task / parts * TILE, task % parts);
        let (mut sums, used) = (vec![Aligned([0.0; TILE]); genes], TILE.min(width - first_column));
        let rows = (rows * part / parts..rows * (part + 1) / parts)
            .map(|row| (picks_of(row), &gradient[row * width + first_column..][..used]));
        dispatch!(Level::new(), simd => spread(simd, rows, &mut sums));
        sums
    };
    let sums: Vec<_> = (0..tiles * parts).into_par_iter().map(task).collect();
    output.par_chunks_mut(width).enumerate().with_min_len(256).for_each(|(gene, output)| {
        output.fill(0.0);
        for (output, parts) in output.chunks_mut(TILE).zip(sums.chunks(parts)) {
            for part in parts {
                output.iter_mut().zip(&part[gene].0).for_each(|(total, sum)| *total += sum);
            }
        }
    });
}

/// No vector of it spans two cache lines.
#[derive(Clone)]
#[repr(align(64))]
struct Aligned(Tile);

#[inline(always)]
fn spread<'a, 'b, S: Simd>(
    simd: S,
    rows: impl Iterator<Item = (&'a [Pick], &'b [f32])>,
    sums: &mut [Aligned],
) {
    let mut padded = [0.0; TILE];
    for (picks, gradient) in rows {
        padded[..gradient.len()].copy_from_slice(gradient);
        let mut parts = [f32x16::splat(simd, 0.0); TILE / 16];
        for (part, numbers) in parts.iter_mut().zip(padded.as_chunks::<16>().0) {
            *part = f32x16::from_slice(simd, numbers);
        }
        // Padding is no pick, and must not carry a NaN to column 0.
        for pick in picks.iter().filter(|pick| pick.weight != 0.0) {
            let weight = f32x16::splat(simd, pick.weight);
            for (sum, part) in
                sums[pick.column as usize].0.as_chunks_mut::<16>().0.iter_mut().zip(parts)
            {
                part.mul_add(weight, f32x16::from_slice(simd, sum)).store_slice(sum);
            }
        }
    }
}
