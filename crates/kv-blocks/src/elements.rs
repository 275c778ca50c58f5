//! Between stored floats and f32, which arithmetic is done in.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::FloatType;

pub(crate) fn widen(dtype: FloatType, from: &[u8], to: &mut [f32]) {
    match dtype {
        FloatType::F32 => bytemuck::cast_slice_mut(to).copy_from_slice(from),
        FloatType::F16 => bytemuck::cast_slice::<_, f16>(from).convert_to_f32_slice(to),
        FloatType::BF16 => bytemuck::cast_slice::<_, bf16>(from).convert_to_f32_slice(to),
    }
}

#[inline(always)]
pub(crate) fn narrow(dtype: FloatType, from: &[f32], to: &mut [u8]) {
    match dtype {
        FloatType::F32 => to.copy_from_slice(bytemuck::cast_slice(from)),
        FloatType::F16 => {
            let (to, mut done) = (bytemuck::cast_slice_mut::<_, f16>(to), 0);
            #[cfg(target_arch = "x86_64")]
            if let Some(avx2) = fearless_simd::Level::new().as_avx2() {
                done += x86::to_f16(avx2, from, to);
            }
            to[done..].convert_from_f32_slice(&from[done..]);
        }
        FloatType::BF16 => {
            let to = bytemuck::cast_slice_mut(to);
            from.iter().zip(to).for_each(|(&from, to)| *to = bf16::from_f32_const(from));
        }
    }
}

/// `half` makes a call for every eight numbers, which would take most of a restore's time.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtps_ph};

    fearless_simd::kernel!(
        pub(super) fn to_f16(avx2: Avx2, from: &[f32], to: &mut [half::f16]) -> usize {
            for (&from, to) in from.as_chunks::<8>().0.iter().zip(to.as_chunks_mut::<8>().0) {
                *to = bytemuck::cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(bytemuck::cast(
                    from,
                )));
            }
            from.len() / 8 * 8
        }
    );
}
