//! The two forms of entries, as unsigned integers of one width for both values and columns.
//!
//! A float's bits without their sign order as its magnitude does, so values need converting only
//! once they are known to matter.

use bytemuck::Pod;
use fearless_simd::SimdIntElement;
use fearless_simd::prelude::*;
use half::f16;

use crate::Entries;

pub(super) trait Lane: SimdIntElement + Pod + Ord + Default {
    type Vector<S: Simd>: SimdInt<S, Element = Self>;

    const ZERO: Self;
    const SIGN: Self;
    /// The smallest magnitude that is not finite.
    const INFINITY: Self;

    /// Values' bits and columns, if the entries are of this form.
    fn lanes_of<'a>(entries: &'a Entries<'_>) -> Option<(&'a [Self], &'a [Self])>;

    /// `value`, or the largest that fits.
    fn saturating(value: usize) -> Self;

    fn index(self) -> usize;

    fn magnitude(self) -> Self;

    /// How long an array must be for any valid column to index it.
    fn span(genes: usize) -> usize;

    /// The bits of a positive float that no value of at least `limit` is under.
    fn threshold(limit: f32) -> Self;

    /// Target minus source, for one vector's worth of `[source, target]` values.
    fn differences<S: Simd>(simd: S, values: &[[Self; 2]]) -> S::f32s;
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

    #[inline(always)]
    fn index(self) -> usize {
        self.into()
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self & !Self::SIGN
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

    #[inline(always)]
    fn differences<S: Simd>(simd: S, values: &[[Self; 2]]) -> S::f32s {
        let both: S::u32s =
            S::u16s::from_slice(simd, &values.as_flattened()[..S::u16s::LEN]).bitcast();
        let (first, second) = (widen(simd, both & 0xffff), widen(simd, both >> 16));
        if cfg!(target_endian = "little") { second - first } else { first - second }
    }
}

/// Finite f16 to f32. No step has a subnormal operand, which would cost a hundred cycles.
#[inline(always)]
fn widen<S: Simd>(simd: S, half: S::u32s) -> S::f32s {
    const SMALLEST_NORMAL: f32 = f16::MIN_POSITIVE.to_f32_const();
    let rebiased = ((half & 0x7fff) << 13) + ((127 - 15) << 23);
    let normal: S::f32s = rebiased.bitcast();
    // Read as a normal number, a subnormal x comes out as (x + smallest normal) / 2.
    let magnitude = normal.min(normal + normal - S::f32s::splat(simd, SMALLEST_NORMAL));
    (magnitude.bitcast::<S::u32s>() | (half & 0x8000) << 16).bitcast()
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
    fn index(self) -> usize {
        self as usize
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self & !Self::SIGN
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
    fn differences<S: Simd>(simd: S, values: &[[Self; 2]]) -> S::f32s {
        let (low, high) = values.as_flattened()[..2 * S::u32s::LEN].split_at(S::u32s::LEN);
        let (source, target) =
            S::u32s::from_slice(simd, low).deinterleave(S::u32s::from_slice(simd, high));
        target.bitcast::<S::f32s>() - source.bitcast::<S::f32s>()
    }
}
