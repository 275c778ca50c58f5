//! Keys in order of use, where finding one's depth takes logarithmic time.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

/// Keys here are hashes already.
#[derive(Default)]
struct Unhashed(u64);

impl Hasher for Unhashed {
    fn finish(&self) -> u64 {
        // Sampled keys are the small ones, and the table needs their top bits to vary too.
        self.0.wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |key, &byte| key << 8 | u64::from(byte));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }
}

/// Each use takes the next tick, and a key's depth is the number of later ticks that are still some
/// key's last use.
#[derive(Default)]
pub(crate) struct Stack {
    last_uses: HashMap<u64, usize, BuildHasherDefault<Unhashed>>,
    /// A bit for each tick that is a last use, and a Fenwick tree of the words' counts.
    bits: Vec<u64>,
    counts: Vec<u32>,
    next_tick: usize,
}

impl Stack {
    pub(crate) fn len(&self) -> usize {
        self.last_uses.len()
    }

    /// How many keys have been used since this one was.
    pub(crate) fn depth(&self, key: u64) -> Option<usize> {
        let tick = *self.last_uses.get(&key)?;
        let mut earlier = (self.bits[tick / 64] & ((1 << (tick % 64)) - 1)).count_ones();
        let mut words = tick / 64;
        while words > 0 {
            earlier += self.counts[words - 1];
            words &= words - 1;
        }
        Some(self.len() - 1 - earlier as usize)
    }

    pub(crate) fn push(&mut self, key: u64) {
        if self.next_tick == self.bits.len() * 64 {
            self.retain(|_| true);
        }
        if let Some(tick) = self.last_uses.insert(key, self.next_tick) {
            self.flip(tick, -1);
        }
        self.flip(self.next_tick, 1);
        self.next_tick += 1;
    }

    /// Drops the keys that fail `keep`, and numbers the rest from 0 again.
    pub(crate) fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        self.last_uses.retain(|&key, _| keep(key));
        let words = (self.len() / 8).max(64);
        (self.bits, self.counts, self.next_tick) = (vec![0; words], vec![0; words], self.len());
        let mut ticks: Vec<_> = self.last_uses.values_mut().collect();
        ticks.sort_unstable_by_key(|tick| **tick);
        ticks.into_iter().zip(0..).for_each(|(tick, renumbered)| *tick = renumbered);
        (0..self.next_tick).for_each(|tick| self.flip(tick, 1));
    }

    fn flip(&mut self, tick: usize, change: i32) {
        self.bits[tick / 64] ^= 1 << (tick % 64);
        let mut word = tick / 64;
        while let Some(count) = self.counts.get_mut(word) {
            *count = count.wrapping_add_signed(change);
            word |= word + 1;
        }
    }
}
