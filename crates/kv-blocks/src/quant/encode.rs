use fearless_simd::{Level, dispatch};
use half::{bf16, f16};

use super::{Format, LEVELS, Precision, UNIT};
use crate::FloatType;

impl Format {
    /// False if the plane cannot be quantised.
    pub(super) fn encode(self, plane: &[u8], to: &mut [u8], numbers: &mut Vec<f32>) -> bool {
        numbers.resize(self.tokens * self.dim, 0.0);
        self.dtype.widen(plane, numbers);
        dispatch!(Level::new(), _simd => self.encode_numbers(numbers, to))
    }

    #[inline(always)]
    fn encode_numbers(self, numbers: &mut [f32], mut to: &mut [u8]) -> bool {
        // So that neither a sum of squares nor a restored f16 overflows.
        let limit: f32 = if self.dtype == FloatType::F16 { 2e4 } else { 1e15 };
        if largest(numbers).to_bits() > limit.to_bits() {
            return false;
        }
        to.fill(0);
        let [first, means, spreads, scales, codes] =
            self.parts().map(|len| to.split_off_mut(..len).unwrap_or_default());
        let (first_row, rows) = numbers.split_at_mut(self.dim);
        first.copy_from_slice(bytemuck::cast_slice(first_row));
        let weights = self.standardise(
            rows,
            bytemuck::cast_slice_mut(means),
            bytemuck::cast_slice_mut(spreads),
        );

        let mut unpacked = vec![0u8; (self.tokens * self.dim).next_multiple_of(UNIT)];
        let mut products = vec![[0.0; 2]; self.dim];
        let outputs = unpacked
            .chunks_exact_mut(self.dim)
            .zip(bytemuck::cast_slice_mut::<_, f16>(scales))
            .skip(1);
        for (row, (codes, scale)) in rows.chunks_exact(self.dim).zip(outputs) {
            let per_level = 127.0 / largest(row).max(1e-20);
            for (((&number, code), &weight), product) in
                row.iter().zip(codes).zip(&weights).zip(&mut products)
            {
                let level;
                (*code, level) = if self.precision == Precision::Bits4 {
                    nearest_of_16(number * per_level)
                } else {
                    nearest_byte(number * per_level)
                };
                *product = [weight * level * number, weight * level * level];
            }
            // The scale that fits those levels best, in the plane's own units.
            let [fit, norm] = sums(&products);
            *scale = f16::from_f32_const(if norm > 0.0 { fit / norm } else { 0.0 });
        }
        if self.precision == Precision::Bits8 {
            codes.copy_from_slice(&unpacked);
            return true;
        }
        for (unit, packed) in
            unpacked.as_chunks::<UNIT>().0.iter().zip(codes.as_chunks_mut::<{ UNIT / 2 }>().0)
        {
            for at in 0..UNIT / 2 {
                packed[at] = unit[at] | unit[UNIT / 2 + at] << 4;
            }
        }
        true
    }

    /// Takes each channel's mean out and divides by its spread. Gives the squares of the spreads.
    #[inline(always)]
    fn standardise(self, rows: &mut [f32], means: &mut [bf16], spreads: &mut [bf16]) -> Vec<f32> {
        let (share, mut totals) = (1.0 / (self.tokens - 1).max(1) as f32, vec![0.0; self.dim]);
        for row in rows.chunks_exact(self.dim) {
            totals.iter_mut().zip(row).for_each(|(total, number)| *total += number * share);
        }
        means
            .iter_mut()
            .zip(&totals)
            .for_each(|(mean, &total)| *mean = bf16::from_f32_const(total));
        totals.fill(0.0);
        for row in rows.chunks_exact_mut(self.dim) {
            for ((number, mean), total) in row.iter_mut().zip(&*means).zip(&mut totals) {
                *number -= super::decode::from_bf16(*mean);
                *total += *number * *number * share;
            }
        }
        // Halfway between each channel's own deviation and that of all, which disturbs attention less than either.
        let overall = (totals.iter().sum::<f32>() / self.dim as f32).sqrt();
        for (spread, total) in spreads.iter_mut().zip(&mut totals) {
            *total = (total.sqrt() * overall).max(1e-36);
            *spread = bf16::from_f32_const(total.sqrt());
        }
        let factors: Vec<f32> = spreads.iter().map(|spread| 1.0 / spread.to_f32()).collect();
        for row in rows.chunks_exact_mut(self.dim) {
            row.iter_mut().zip(&factors).for_each(|(number, factor)| *number *= factor);
        }
        totals
    }
}

/// By magnitude; NaN is larger than any.
#[inline(always)]
fn largest(numbers: &[f32]) -> f32 {
    f32::from_bits(numbers.iter().fold(0, |largest, number| largest.max(number.abs().to_bits())))
}

#[inline(always)]
fn sums(pairs: &[[f32; 2]]) -> [f32; 2] {
    let ((groups, rest), mut lanes) = (pairs.as_flattened().as_chunks::<16>(), [0.0; 16]);
    for group in groups {
        (0..16).for_each(|lane| lanes[lane] += group[lane]);
    }
    [0, 1].map(|side| lanes.iter().chain(rest).skip(side).step_by(2).sum())
}

/// A code and its level.
#[inline(always)]
fn nearest_byte(number: f32) -> (u8, f32) {
    // Adding this rounds, and leaves the integer in the low bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    ((number + ROUNDER).to_bits() as u8, number + ROUNDER - ROUNDER)
}

#[inline(always)]
fn nearest_of_16(number: f32) -> (u8, f32) {
    let (mut code, mut level) = (number.to_bits() >> 31 << 3, f32::from(LEVELS[0]));
    for index in 0..7 {
        let (low, high) = (f32::from(LEVELS[index]), f32::from(LEVELS[index + 1]));
        let is_over = number.abs() > low.midpoint(high);
        code += u32::from(is_over);
        level += if is_over { high - low } else { 0.0 };
    }
    (code as u8, level.copysign(number))
}
