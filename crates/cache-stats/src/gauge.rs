use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A present level, such as a size or a capacity.
#[derive(Debug, Default)]
pub struct Gauge(AtomicU64);

impl Gauge {
    /// Replaces the level.
    #[inline]
    pub fn set(&self, level: u64) {
        self.0.store(level, Relaxed);
    }

    /// Raises the level.
    #[inline]
    pub fn add(&self, amount: u64) {
        self.0.update(Relaxed, Relaxed, |level| level.saturating_add(amount));
    }

    /// Lowers the level, to no less than zero.
    #[inline]
    pub fn sub(&self, amount: u64) {
        self.0.update(Relaxed, Relaxed, |level| level.saturating_sub(amount));
    }

    /// The level.
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
