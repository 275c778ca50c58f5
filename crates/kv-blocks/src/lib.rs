#![doc = include_str!("../README.md")]

mod block;
mod compose;
mod copy;
mod durable;
pub mod eng;
mod error;
mod eviction;
mod finite;
mod folder;
mod identity;
mod key;
mod kv;
mod parallel;
mod planes;
mod pool;
mod prompt;
mod quant;
mod retrieval;
mod rope;
#[cfg(feature = "s3")]
mod s3;
mod store;
#[cfg(feature = "proptest")]
pub mod strategies;
mod tier;
mod trace;

pub use block::Block;
pub use cache_stats;
pub use compose::{ApproximateContext, Passage};
pub use error::Error;
pub use eviction::{Policy, Replay};
pub use identity::{Attention, Identity, Model, Rotary};
pub use kindling_tensor::{FloatType, set_spare_limit};
pub use kv::{Geometry, Kv};
#[cfg(feature = "s3")]
pub use object_store;
pub use pool::{BlockPool, DEFAULT_BLOCK_SIZE};
pub use prompt::{Media, Prompt};
pub use quant::Precision;
pub use retrieval::RETRIEVAL_LAYERS;
pub use rope::{Pairing, Rope};
#[cfg(feature = "s3")]
pub use s3::{S3Options, S3Tier};
pub use store::{
    FailedWrite, Found, Retriever, Sequence, Store, StoreOptions, StoreSnapshot, StoreStats,
    maintenance,
};
pub use tier::Tier;
pub use trace::read_trace;

/// A panic elsewhere leaves the bookkeeping usable.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
