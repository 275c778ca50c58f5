//! A number that has no atom, spelt in digits of four bits, lowest first. Digits 16 to 31 say that
//! more follow. Where the number belongs needs no saying: it is the first cell that is not yet set.

pub(super) const DIGITS: usize = 32;
pub(super) const MAX_DIGITS: u32 = 12;
const MORE: u32 = 16;

/// The tokens of a number, where `first_digit` is that of digit 0.
pub(super) fn spell(number: i64, first_digit: usize) -> impl Iterator<Item = u32> {
    let folded = (number << 1 ^ number >> 63) as u64;
    let len = folded.max(1).ilog(16) + 1;
    (0..len).map(move |place| {
        first_digit as u32
            + (folded >> (4 * place)) as u32 % 16
            + if place + 1 < len { MORE } else { 0 }
    })
}

/// The digits of a number so far.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Partial {
    folded: u64,
    len: u32,
}

impl Partial {
    pub(super) fn is_started(self) -> bool {
        self.len > 0
    }

    pub(super) fn admits(self, digit: u32) -> bool {
        digit < MORE || self.len + 1 < MAX_DIGITS
    }

    /// The number, if this digit ends it.
    pub(super) fn push(&mut self, digit: u32) -> Option<i64> {
        self.folded |= u64::from(digit % 16) << (4 * self.len);
        self.len += 1;
        (digit < MORE)
            .then(|| std::mem::take(self).folded)
            .map(|folded| (folded >> 1) as i64 ^ -((folded & 1) as i64))
    }
}
