use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{Format, LEVELS, Precision, UNIT};
use crate::elements;

/// Numbers that are restored at a time, which stay in the first-level cache.
const GROUP: usize = 2048;

#[inline(always)]
pub(super) fn from_bf16(number: bf16) -> f32 {
    f32::from_bits(u32::from(number.to_bits()) << 16)
}

impl Format {
    /// Restores as many of a plane's first tokens as `to` has room for.
    pub(crate) fn decode(self, plane: &[u8], to: &mut [u8]) {
        dispatch!(Level::new(), simd => self.decode_with(simd, plane, to));
    }

    #[inline(always)]
    fn decode_with<S: Simd>(self, simd: S, mut plane: &[u8], to: &mut [u8]) {
        let [first, means, spreads, scales, codes] =
            self.parts().map(|len| plane.split_off(..len).unwrap_or_default());
        let (dim, rows) = (self.dim, (GROUP / self.dim).max(1));
        let mut scratch = vec![0.0; (2 + rows) * dim + self.tokens];
        let mut scratch = &mut scratch[..];
        let [wide_means, wide_spreads, wide_scales, numbers] = [dim, dim, self.tokens, rows * dim]
            .map(|len| scratch.split_off_mut(..len).unwrap_or_default());
        for (from, to) in [(means, &mut *wide_means), (spreads, &mut *wide_spreads)] {
            bytemuck::cast_slice(from).iter().zip(to).for_each(|(&from, to)| *to = from_bf16(from));
        }
        bytemuck::cast_slice::<_, f16>(scales)[..self.tokens].convert_to_f32_slice(wide_scales);
        let mut unpacked =
            vec![
                [0; UNIT];
                if self.precision == Precision::Bits4 { rows * dim / UNIT + 2 } else { 0 }
            ];

        for (group, to) in to.chunks_mut(rows * self.row_bytes()).enumerate() {
            let (start, numbers) =
                (group * rows * dim, &mut numbers[..to.len() / self.dtype.size()]);
            let levels = if self.precision == Precision::Bits4 {
                unpack(
                    simd,
                    &codes.as_chunks().0[start / UNIT..(start + numbers.len()).div_ceil(UNIT)],
                    &mut unpacked,
                );
                &unpacked.as_flattened()[start % UNIT..]
            } else {
                &codes[start..]
            };
            let channels = [&*wide_means, wide_spreads];
            // With a length that it knows, the compiler leaves no loop within a row.
            match dim {
                64 => scale_rows(64, levels, channels, &wide_scales[group * rows..], numbers),
                128 => scale_rows(128, levels, channels, &wide_scales[group * rows..], numbers),
                _ => scale_rows(dim, levels, channels, &wide_scales[group * rows..], numbers),
            }
            if group == 0 {
                numbers[..dim].copy_from_slice(bytemuck::cast_slice(first));
            }
            elements::narrow(self.dtype, numbers, to);
        }
    }
}

#[inline(always)]
fn scale_rows(
    dim: usize,
    levels: &[u8],
    [means, spreads]: [&[f32]; 2],
    scales: &[f32],
    numbers: &mut [f32],
) {
    let (means, spreads) = (&means[..dim], &spreads[..dim]);
    for ((row, levels), &scale) in
        numbers.chunks_exact_mut(dim).zip(levels.chunks_exact(dim)).zip(scales)
    {
        let (mut at, row, levels) = (0, &mut row[..dim], &levels[..dim]);
        // Eight at a time, read before any is written, so that nothing needs checking for overlap.
        while at + 8 <= dim {
            let eight: [f32; 8] = std::array::from_fn(|lane| {
                f32::from(levels[at + lane] as i8) * scale * spreads[at + lane] + means[at + lane]
            });
            row[at..at + 8].copy_from_slice(&eight);
            at += 8;
        }
        (at..dim)
            .for_each(|at| row[at] = f32::from(levels[at] as i8) * scale * spreads[at] + means[at]);
    }
}

#[inline(always)]
fn unpack<S: Simd>(simd: S, packed: &[[u8; UNIT / 2]], levels: &mut [[u8; UNIT]]) {
    let table = u8x32::from_slice(simd, bytemuck::cast_slice(&[LEVELS; 2]));
    for (packed, levels) in packed.iter().zip(levels) {
        let (packed, (low, high)) =
            (u8x32::from_slice(simd, packed), levels.split_at_mut(UNIT / 2));
        table.swizzle_dyn_within_blocks(packed & 15).store_slice(low);
        table.swizzle_dyn_within_blocks(packed >> 4).store_slice(high);
    }
}
