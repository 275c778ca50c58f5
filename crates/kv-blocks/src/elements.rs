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
        FloatType::F16 => bytemuck::cast_slice_mut::<_, f16>(to).convert_from_f32_slice(from),
        FloatType::BF16 => {
            let to = bytemuck::cast_slice_mut(to);
            from.iter().zip(to).for_each(|(&from, to)| *to = bf16::from_f32_const(from));
        }
    }
}
