#![doc = include_str!("../README.md")]

mod block;
mod copy;
mod durable;
pub mod eng;
mod error;
mod eviction;
mod folder;
mod identity;
mod key;
mod kv;
mod planes;
mod pool;
mod prompt;
mod store;
#[cfg(feature = "proptest")]
pub mod strategies;

pub use block::Block;
pub use cache_stats;
pub use error::Error;
pub use eviction::{Policy, Replay};
pub use identity::{Attention, Identity, Model, Rotary};
pub use kindling_tensor::{FloatType, set_spare_limit};
pub use kv::{Geometry, Kv};
pub use pool::{BlockPool, DEFAULT_BLOCK_SIZE};
pub use prompt::{Media, Prompt};
pub use store::{
    FailedWrite, Sequence, Store, StoreOptions, StoreSnapshot, StoreStats, maintenance,
};
