//! The two forms of entries, as unsigned integers of one width for both values and columns.
//!
//! A float's bits without their sign order as its magnitude does, so values need converting only
//! once they are known to matter.

use bytemuck::Pod;
use fearless_simd::SimdIntElement;
use fearless_simd::prelude::*;
use half::f16;

use crate::Entries;

pub(super) trait Lane: SimdIntElement + Pod + Ord + Default + Into<u32> {
    type Vector<S: Simd>: SimdInt<S, Element = Self>;

    const ZERO: Self;
    const SIGN: Self;
    /// The smallest magnitude that is not finite.
    const INFINITY: Self;

    /// Values' bits and columns, if the entries are of this form.
    fn lanes_of<'a>(entries: &'a Entries<'_>) -> Option<(&'a [Self], &'a [Self])>;

    /// `value`, or the largest that fits.
    fn saturating(value: usize) -> Self;

    #[inline(always)]
    fn index(self) -> usize {
        Into::<u32>::into(self) as usize
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self & !Self::SIGN
    }

    /// How long an array must be for any valid column to index it.
    fn span(genes: usize) -> usize;

    /// The bits of a positive float that no value of at least `limit` is under.
    fn threshold(limit: f32) -> Self;

    /// Finite values, from their bits.
    fn to_f32<S: Simd>(simd: S, bits: S::u32s) -> S::f32s;
}

impl Lane for u16 {
    type Vector<S: Simd> = S::u16s;

    const ZERO: Self = 0;
    const SIGN: Self = 1 << 15;
    const INFINITY: Self = f16::INFINITY.to_bits();

    #[inline(always)]
    fn lanes_of<'a>(entries: &'a Entries<'_>) -> Option<(&'a [Self], &'a [Self])> {
        let Entries::F16 { values, columns } = entries else { return None };
        Some((bytemuck::cast_slice(values), columns))
    }

    #[inline(always)]
    fn saturating(value: usize) -> Self {
        value.try_into().unwrap_or(Self::MAX)
    }

    /// All that the type can index, which spares the bounds checks.
    #[inline(always)]
    fn span(_: usize) -> usize {
        1 << 16
    }

    #[inline(always)]
    fn threshold(limit: f32) -> Self {
        f16::from_f32_const(limit).to_bits().max(1)
    }

    /// No step has a subnormal operand, which would cost a hundred cycles.
    #[inline(always)]
    fn to_f32<S: Simd>(simd: S, bits: S::u32s) -> S::f32s {
        const SMALLEST_NORMAL: f32 = f16::MIN_POSITIVE.to_f32_const();
        let rebiased = ((bits & 0x7fff) << 13) + ((127 - 15) << 23);
        let normal: S::f32s = rebiased.bitcast();
        // Read as a normal number, a subnormal x comes out as (x + smallest normal) / 2.
        let magnitude = normal.min(normal + normal - S::f32s::splat(simd, SMALLEST_NORMAL));
        (magnitude.bitcast::<S::u32s>() | (bits & 0x8000) << 16).bitcast()
    }
}

impl Lane for u32 {
    type Vector<S: Simd> = S::u32s;

    const ZERO: Self = 0;
    const SIGN: Self = 1 << 31;
    const INFINITY: Self = f32::INFINITY.to_bits();

    #[inline(always)]
    fn lanes_of<'a>(entries: &'a Entries<'_>) -> Option<(&'a [Self], &'a [Self])> {
        let Entries::F32 { values, columns } = entries else { return None };
        Some((bytemuck::cast_slice(values), columns))
    }

    #[inline(always)]
    fn saturating(value: usize) -> Self {
        value.try_into().unwrap_or(Self::MAX)
    }

    #[inline(always)]
    fn span(genes: usize) -> usize {
        genes
    }

    #[inline(always)]
    fn threshold(limit: f32) -> Self {
        limit.to_bits().max(1)
    }

    #[inline(always)]
    fn to_f32<S: Simd>(_: S, bits: S::u32s) -> S::f32s {
        bits.bitcast()
    }
}
