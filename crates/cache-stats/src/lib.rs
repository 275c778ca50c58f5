#![doc = include_str!("../README.md")]

mod buckets;
mod counters;
mod curve;
mod families;
mod family;
mod gauge;
mod histogram;
#[cfg(feature = "prometheus")]
pub mod prometheus;
mod recent;
mod stack;
mod thread_slot;

pub use counters::Counter;
pub use curve::HitRateCurve;
pub use families::{
    BaseSnapshot, BaseStats, PagedSnapshot, PagedStats, PrefixSnapshot, PrefixStats, SsdSnapshot,
    SsdStats, VlmSnapshot, VlmStats,
};
pub use gauge::Gauge;
pub use histogram::{Histogram, HistogramSnapshot};
pub use recent::RecentHitRate;

/// Statistics stay usable after a panic elsewhere.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
