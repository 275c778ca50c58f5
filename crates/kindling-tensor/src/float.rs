use std::fmt;

use burn::tensor::DType;
use half::{bf16, f16, slice::HalfFloatSliceExt};

use crate::Error;

/// The element types that models keep activations in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The top half of an f32.
    BF16,
}

impl FloatType {
    /// Bytes in one element.
    pub const fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::BF16 => 2,
        }
    }

    /// Bytes in a tensor of this shape, unless they overflow.
    pub fn bytes_in(self, shape: &[usize]) -> Option<usize> {
        shape.iter().try_fold(self.size(), |bytes, &n| bytes.checked_mul(n))
    }

    /// Reads numbers of this type as f32, which holds every value of the other two.
    ///
    /// # Panics
    /// If the slices hold different counts of numbers, or the bytes are not aligned for them.
    pub fn widen(self, from: &[u8], to: &mut [f32]) {
        match self {
            Self::F32 => bytemuck::cast_slice_mut(to).copy_from_slice(from),
            Self::F16 => bytemuck::cast_slice::<_, f16>(from).convert_to_f32_slice(to),
            Self::BF16 => bytemuck::cast_slice::<_, bf16>(from).convert_to_f32_slice(to),
        }
    }

    /// Writes the nearest numbers of this type.
    ///
    /// # Panics
    /// As [`Self::widen`] does.
    #[inline(always)]
    pub fn narrow(self, from: &[f32], to: &mut [u8]) {
        assert_eq!(from.len() * self.size(), to.len());
        match self {
            Self::F32 => to.copy_from_slice(bytemuck::cast_slice(from)),
            Self::F16 => bytemuck::cast_slice_mut::<_, f16>(to).convert_from_f32_slice(from),
            Self::BF16 => {
                let to = bytemuck::cast_slice_mut(to);
                from.iter().zip(to).for_each(|(&from, to)| *to = bf16::from_f32_const(from));
            }
        }
    }
}

impl From<FloatType> for DType {
    fn from(float: FloatType) -> Self {
        match float {
            FloatType::F32 => Self::F32,
            FloatType::F16 => Self::F16,
            FloatType::BF16 => Self::BF16,
        }
    }
}

impl TryFrom<DType> for FloatType {
    type Error = Error;

    fn try_from(dtype: DType) -> Result<Self, Error> {
        match dtype {
            DType::F32 => Ok(Self::F32),
            DType::F16 => Ok(Self::F16),
            DType::BF16 => Ok(Self::BF16),
            other => Err(Error::UnsupportedType(other)),
        }
    }
}

impl fmt::Display for FloatType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::BF16 => "bf16",
        })
    }
}
