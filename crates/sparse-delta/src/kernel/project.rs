//! Weighted sums of table rows, standardised on their way out of the registers.

use std::sync::Arc;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use prefetch_index::prefetch_index;

use super::Pick;
use crate::Table;
use crate::table::{TILE, Tile};

/// `(x - offset) * scale` for each column, by tile.
#[derive(Clone, Debug)]
pub(crate) struct Affine(Arc<[[Tile; 2]]>);

impl Affine {
    pub(crate) fn new(offsets_and_scales: impl ExactSizeIterator<Item = (f32, f32)>) -> Self {
        let mut tiles = vec![[[0.0; TILE]; 2]; offsets_and_scales.len().div_ceil(TILE)];
        for (column, (offset, scale)) in offsets_and_scales.enumerate() {
            let [offsets, scales] = &mut tiles[column / TILE];
            (offsets[column % TILE], scales[column % TILE]) = (offset, scale);
        }
        Self(tiles.into())
    }

    pub(crate) fn identity(width: usize) -> Self {
        Self::new((0..width).map(|_| (0.0, 1.0)))
    }

    /// The offsets of so many columns, and then their scales.
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    pub(crate) fn to_vec(&self, width: usize) -> Vec<f32> {
        [0, 1]
            .into_iter()
            .flat_map(|part| self.0.iter().flat_map(move |tile| tile[part]).take(width))
            .collect()
    }
}

#[inline(always)]
pub(super) fn project<'a, S: Simd>(
    simd: S,
    jobs: impl Iterator<Item = &'a [Pick]> + Clone,
    table: &Table,
    affine: &Affine,
    outputs: &mut [&mut [f32]],
) {
    for (tile, (rows, [offsets, scales])) in table.tiles().zip(affine.0.iter()).enumerate() {
        let mut later = jobs.clone().skip(1);
        for (picks, output) in jobs.clone().zip(outputs.iter_mut()) {
            let upcoming = later.next().filter(|next| next.len() >= picks.len()).unwrap_or(picks);
            let output = &mut output[tile * TILE..];
            let mut sums = [f32x16::splat(simd, 0.0); TILE / 16];
            for (pick, upcoming) in picks.iter().zip(upcoming) {
                // The processor follows a row's first line with the others.
                prefetch_index(rows, upcoming.column as usize);
                let weight = f32x16::splat(simd, pick.weight);
                for (sum, part) in
                    sums.iter_mut().zip(rows[pick.column as usize].as_chunks::<16>().0)
                {
                    *sum = f32x16::from_slice(simd, part).mul_add(weight, *sum);
                }
            }
            match output.first_chunk_mut() {
                Some(whole_tile) => standardise(simd, sums, [offsets, scales], whole_tile),
                None => {
                    let mut padded = [0.0; TILE];
                    standardise(simd, sums, [offsets, scales], &mut padded);
                    output.copy_from_slice(&padded[..output.len()]);
                }
            }
        }
    }
}

#[inline(always)]
fn standardise<S: Simd>(
    simd: S,
    sums: [f32x16<S>; TILE / 16],
    [offsets, scales]: [&Tile; 2],
    output: &mut Tile,
) {
    for (part, sum) in sums.into_iter().enumerate() {
        let offset = f32x16::from_slice(simd, &offsets[16 * part..][..16]);
        let scale = f32x16::from_slice(simd, &scales[16 * part..][..16]);
        ((sum - offset) * scale).store_slice(&mut output[16 * part..][..16]);
    }
}
