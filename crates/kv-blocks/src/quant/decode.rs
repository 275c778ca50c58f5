use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use kindling_tensor::Copier;

use super::{Format, LEVELS, Precision, UNIT};

#[inline(always)]
pub(super) fn from_bf16(number: bf16) -> f32 {
    f32::from_bits(u32::from(number.to_bits()) << 16)
}

impl Format {
    /// Restores as many of a plane's first tokens as `to` has room for, which is one or more.
    pub(crate) fn decode(self, plane: &[u8], copier: Copier, to: &mut [u8]) {
        self.decode_at(Level::new(), plane, copier, to);
    }

    fn decode_at(self, level: Level, mut plane: &[u8], copier: Copier, to: &mut [u8]) {
        let [first, means, spreads, scales, codes] =
            self.parts().map(|len| plane.split_off(..len).unwrap_or_default());
        let (first_row, to) = to.split_at_mut(self.row_bytes().min(to.len()));
        self.dtype
            .narrow(&bytemuck::cast_slice(first)[..first_row.len() / self.dtype.size()], first_row);
        let [means, spreads] = [means, spreads].map(|part| {
            bytemuck::cast_slice(part).iter().copied().map(from_bf16).collect::<Vec<_>>()
        });
        let factors = [&means[..], &spreads, &bytemuck::cast_slice::<_, f16>(scales).to_f32_vec()];
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = level
            .as_avx2()
            .filter(|_| self.dtype.size() == 2 && self.dim.is_multiple_of(super::avx2::LINE))
        {
            return super::avx2::restore(avx2, self, codes, factors, copier, to);
        }
        let _ = copier;
        dispatch!(level, simd => self.restore(simd, codes, factors, to));
    }

    /// `to` starts at the second token.
    #[inline(always)]
    fn restore<S: Simd>(
        self,
        simd: S,
        codes: &[u8],
        [means, spreads, scales]: [&[f32]; 3],
        to: &mut [u8],
    ) {
        let unpacked;
        let levels = if self.precision == Precision::Bits4 {
            unpacked = unpack(simd, codes.as_chunks().0);
            unpacked.as_flattened()
        } else {
            codes
        };
        let mut numbers = vec![0.0; self.dim];
        let rows = levels.chunks_exact(self.dim).zip(scales).skip(1);
        for ((levels, scale), to) in rows.zip(to.chunks_exact_mut(self.row_bytes())) {
            for (((number, &level), spread), mean) in
                numbers.iter_mut().zip(levels).zip(spreads).zip(means)
            {
                *number = f32::from(level as i8) * scale * spread + mean;
            }
            self.dtype.narrow(&numbers, to);
        }
    }
}

#[inline(always)]
fn unpack<S: Simd>(simd: S, packed: &[[u8; UNIT / 2]]) -> Vec<[u8; UNIT]> {
    let (table, mut levels) = (
        u8x32::from_slice(simd, bytemuck::cast_slice(&[LEVELS; 2])),
        vec![[0; UNIT]; packed.len()],
    );
    for (packed, levels) in packed.iter().zip(&mut levels) {
        let (packed, (low, high)) =
            (u8x32::from_slice(simd, packed), levels.split_at_mut(UNIT / 2));
        table.swizzle_dyn_within_blocks(packed & 15).store_slice(low);
        table.swizzle_dyn_within_blocks(packed >> 4).store_slice(high);
    }
    levels
}

#[test]
fn every_level_of_simd_restores_the_same_bits() {
    use crate::FloatType::{BF16, F16};
    for (precision, dtype, dim) in [
        (Precision::Bits4, F16, 32),
        (Precision::Bits4, BF16, 96),
        (Precision::Bits8, F16, 64),
        (Precision::Bits8, BF16, 32),
    ] {
        let (format, numbers) = (
            Format { precision, tokens: 9, dim, dtype },
            (0..9 * dim).map(|at| (at as f32).sin()).collect::<Vec<_>>(),
        );
        let mut plane = kindling_tensor::Buffer::new(9 * format.row_bytes()).unwrap();
        dtype.narrow(&numbers, &mut plane);
        let quantized = format.quantize(&plane).unwrap().unwrap();
        let [best, baseline] = [Level::new(), Level::baseline()].map(|level| {
            format.decode_at(level, &quantized, Copier::for_output(usize::MAX), &mut plane);
            plane.to_vec()
        });
        assert_eq!(best, baseline);
    }
}
