#![doc = include_str!("../README.md")]

mod counters;
mod families;
mod family;
mod gauge;
mod thread_slot;

pub use counters::Counter;
pub use families::{
    BaseSnapshot, BaseStats, PagedSnapshot, PagedStats, PrefixSnapshot, PrefixStats, SsdSnapshot,
    SsdStats, VlmSnapshot, VlmStats,
};
pub use gauge::Gauge;
