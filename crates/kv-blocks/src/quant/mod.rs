//! Planes in 8 or 4 bits a number.
//!
//! A number is `mean[channel] + spread[channel] * scale[token] * level`. Most of a key is its channel's
//! mean, which a scale for each token alone would spend its levels on. A plane's first token is kept
//! exactly: in a prompt's first block it is the attention sink, and far from all others.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod decode;
mod encode;

use std::sync::atomic::{AtomicBool, Ordering};

use kindling_tensor::Buffer;

use crate::{Error, FloatType, parallel};

/// How a [`Store`](crate::Store) keeps its blocks. Stores of different precisions share none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// Every bit comes back.
    #[default]
    Lossless,
    /// About 8.5 bits a number, for heads of 64 and blocks of 256.
    Bits8,
    /// About 4.5 bits a number there.
    Bits4,
}

impl Precision {
    /// Its `compression` in a file, unless it is lossless.
    pub(crate) fn label(self) -> Option<&'static str> {
        match self {
            Self::Lossless => None,
            Self::Bits8 => Some("kindling_q8"),
            Self::Bits4 => Some("kindling_q4"),
        }
    }
}

/// A normal distribution's best 16 levels, as bytes. The fourth bit of a code is the sign.
const LEVELS: [i8; 16] = [6, 18, 31, 44, 58, 75, 96, 127, -6, -18, -31, -44, -58, -75, -96, -127];
/// Of so many 4-bit codes, the first half are the low halves of bytes, and the rest their high halves.
const UNIT: usize = 64;

/// One quantised plane: the first token as f32, the means and the spreads as bf16, the scales as f16,
/// and the codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Format {
    pub(crate) precision: Precision,
    pub(crate) tokens: usize,
    pub(crate) dim: usize,
    /// What it is made from, and restored to.
    pub(crate) dtype: FloatType,
}

impl Format {
    /// The lengths of those five parts.
    fn parts(self) -> [usize; 5] {
        let numbers =
            self.tokens.saturating_mul(self.dim).min(usize::MAX / 4).next_multiple_of(UNIT);
        let codes = if self.precision == Precision::Bits4 { numbers / 2 } else { numbers };
        [4 * self.dim, 2 * self.dim, 2 * self.dim, 2 * self.tokens.next_multiple_of(2), codes]
    }

    pub(crate) fn plane_bytes(self) -> usize {
        self.parts().into_iter().sum()
    }

    pub(crate) fn row_bytes(self) -> usize {
        self.dim * self.dtype.size()
    }

    /// Row-major planes, quantised; `None` if a number is too large for that, or not finite.
    pub(crate) fn quantize(self, planes: &[u8]) -> Result<Option<Buffer>, Error> {
        let planes = planes.chunks(self.tokens * self.row_bytes());
        let mut quantized = Buffer::new(planes.len() * self.plane_bytes())?;
        let is_sound = AtomicBool::new(true);
        let tasks = planes.zip(quantized.chunks_mut(self.plane_bytes()));
        parallel::for_each_with_scratch(tasks, |scratch, (from, to)| {
            if !self.encode(from, to, scratch) {
                is_sound.store(false, Ordering::Relaxed);
            }
        });
        Ok(is_sound.into_inner().then_some(quantized))
    }
}
