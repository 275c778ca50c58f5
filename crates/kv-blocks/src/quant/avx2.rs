//! Restores 16-bit numbers from the registers straight to the output, so that the arithmetic hides
//! behind the writes. No portable SIMD library has f16 lanes.

use std::arch::x86_64::*;

use bytemuck::{cast, pod_read_unaligned};
use kindling_tensor::Copier;

use super::{Format, LEVELS, Precision};
use crate::FloatType;

/// Numbers in a line of 64 bytes.
pub(super) const LINE: usize = 32;

fearless_simd::kernel!(
    /// `format` is of 16 bits and whole lines a row. `to` starts at the second token.
    pub(super) fn restore(
        avx2: Avx2,
        format: Format,
        codes: &[u8],
        factors: [&[f32]; 3],
        copier: Copier,
        to: &mut [u8],
    ) {
        let ([means, spreads, scales], lines) = (factors, format.dim / LINE);
        let (means, spreads) =
            (&means.as_chunks::<LINE>().0[..lines], &spreads.as_chunks::<LINE>().0[..lines]);
        let (codes, table) = (codes.as_chunks::<LINE>().0, cast([LEVELS; 2]));
        let (is_packed, is_f16) =
            (format.precision == Precision::Bits4, format.dtype == FloatType::F16);
        let (mut line, mut row, mut column, mut unpacked) = (lines, 1, 0, [0; LINE]);
        copier.generate(to.as_chunks_mut().0, || {
            let levels = if is_packed {
                let halves = _mm256_srl_epi16(
                    cast(codes[line / 2]),
                    _mm_cvtsi32_si128(4 * (line % 2) as i32),
                );
                unpacked = cast(_mm256_shuffle_epi8(
                    table,
                    _mm256_and_si256(halves, _mm256_set1_epi8(15)),
                ));
                &unpacked
            } else {
                &codes[line]
            };
            let (scale, means, spreads) =
                (_mm256_set1_ps(scales[row]), &means[column], &spreads[column]);
            let eight = |part: usize| {
                let levels = _mm_cvtsi64_si128(pod_read_unaligned(&levels[8 * part..][..8]));
                let scaled = _mm256_mul_ps(_mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(levels)), scale);
                let [mean, spread] =
                    [cast(means.as_chunks::<8>().0[part]), cast(spreads.as_chunks::<8>().0[part])];
                _mm256_add_ps(_mm256_mul_ps(scaled, spread), mean)
            };
            let numbers = [eight(0), eight(1), eight(2), eight(3)];
            (line, column) = (line + 1, column + 1);
            if column == lines {
                (row, column) = (row + 1, 0);
            }
            if is_f16 {
                let half =
                    |part: usize| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(numbers[part]);
                return cast([half(0), half(1), half(2), half(3)]);
            }
            // To the nearest bf16, and to even between two.
            let round = |part: usize| {
                let bits = _mm256_castps_si256(numbers[part]);
                let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
                _mm256_srli_epi32::<16>(_mm256_add_epi32(
                    _mm256_add_epi32(bits, _mm256_set1_epi32(0x7fff)),
                    odd,
                ))
            };
            let pack = |part| {
                _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packus_epi32(
                    round(part),
                    round(part + 1),
                ))
            };
            cast([pack(0), pack(2)])
        });
    }
);
