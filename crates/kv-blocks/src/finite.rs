//! Finds NaN and infinity, which a store never keeps.

use fearless_simd::{Level, dispatch};

use crate::FloatType;

/// Whether `bytes`, which are whole numbers of `dtype` at any alignment, hold no NaN or infinity.
#[inline]
pub(crate) fn all_finite(bytes: &[u8], dtype: FloatType) -> bool {
    // A number is not finite if its exponent is all ones. Adding one to that carries into its sign bit.
    let (exponents, ones, signs): (u32, u32, u32) = match dtype {
        FloatType::F32 => (0x7f80_0000, 0x0080_0000, 0x8000_0000),
        FloatType::F16 => (0x7c00_7c00, 0x0400_0400, 0x8000_8000),
        FloatType::BF16 => (0x7f80_7f80, 0x0080_0080, 0x8000_8000),
    };
    let (words, rest) = bytes.as_chunks::<4>();
    // For a single row, choosing the instructions would take longer than they save.
    let mut sums = if bytes.len() < 1024 {
        union_of_sums(words, exponents, ones)
    } else {
        dispatch!(Level::new(), _simd => union_of_sums(words, exponents, ones))
    };
    if let &[low, high] = rest {
        sums |= union_of_sums(&[[low, high, 0, 0]], exponents, ones);
    }
    sums & signs == 0
}

#[inline(always)]
fn union_of_sums(words: &[[u8; 4]], exponents: u32, ones: u32) -> u32 {
    let mut union = 0;
    for &word in words {
        union |= (u32::from_le_bytes(word) & exponents).wrapping_add(ones);
    }
    union
}

#[test]
fn agrees_with_the_number_types_at_every_place() {
    use half::{bf16, f16};
    for bits in 0..=u16::MAX {
        let len = if bits % 3 == 0 { 515 } else { 67 };
        let half_bytes = bits.to_le_bytes();
        let single = f32::from_bits(u32::from(bits) << 16 | 1);
        let cases: [(FloatType, &[u8], bool); 3] = [
            (FloatType::F16, &half_bytes, f16::from_bits(bits).is_finite()),
            (FloatType::BF16, &half_bytes, bf16::from_bits(bits).is_finite()),
            (FloatType::F32, &single.to_le_bytes(), single.is_finite()),
        ];
        for (dtype, number, is_finite) in cases {
            let mut bytes = vec![0; len * number.len()];
            let place = usize::from(bits) % len * number.len();
            bytes[place..][..number.len()].copy_from_slice(number);
            assert_eq!(all_finite(&bytes, dtype), is_finite, "{dtype} {bits:#x}");
        }
    }
}
