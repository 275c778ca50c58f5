use std::fmt;

use burn::tensor::DType;
use half::{bf16, f16, slice::HalfFloatSliceExt};

use crate::{Buffer, Error};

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

    /// The same numbers as f32, which holds every value of the other two.
    pub(crate) fn widen(self, narrow: Buffer) -> Result<Buffer, Error> {
        let convert: fn(&[u8], &mut [f32]) = match self {
            Self::F32 => return Ok(narrow),
            Self::F16 => |from, to| bytemuck::cast_slice::<_, f16>(from).convert_to_f32_slice(to),
            Self::BF16 => |from, to| bytemuck::cast_slice::<_, bf16>(from).convert_to_f32_slice(to),
        };
        let mut wide = Buffer::new(narrow.len() * 2)?;
        convert(&narrow, bytemuck::cast_slice_mut(&mut wide));
        Ok(wide)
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
