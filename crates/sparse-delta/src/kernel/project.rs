//! Weighted sums of table rows, standardised on their way out of the registers.

use std::sync::Arc;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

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
        for (picks, output) in jobs.clone().zip(outputs.iter_mut()) {
            let output = &mut output[tile * TILE..];
            let mut sums = [f32x16::splat(simd, 0.0); TILE / 16];
            for pick in picks {
                let weight = f32x16::splat(simd, pick.weight);
                for (sum, part) in
                    sums.iter_mut().zip(rows[pick.column as usize].as_chunks::<16>().0)
                {
                    *sum = f32x16::from_slice(simd, part).mul_add(weight, *sum);
                }
            }
            let mut result = [0.0; TILE];
            for (part, sum) in sums.into_iter().enumerate() {
                let offset = f32x16::from_slice(simd, &offsets[16 * part..][..16]);
                let scale = f32x16::from_slice(simd, &scales[16 * part..][..16]);
                ((sum - offset) * scale).store_slice(&mut result[16 * part..][..16]);
            }
            match output.first_chunk_mut() {
                Some(whole_tile) => *whole_tile = result,
                None => output.copy_from_slice(&result[..output.len()]),
            }
        }
    }
}
