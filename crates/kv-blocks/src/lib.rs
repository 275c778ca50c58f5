#![doc = include_str!("../README.md")]

mod block;
mod copy;
mod durable;
pub mod eng;
mod error;
mod folder;
mod kv;
mod pool;
#[cfg(feature = "proptest")]
pub mod strategies;

pub use block::Block;
pub use error::Error;
pub use kindling_tensor::FloatType;
pub use kv::{Geometry, Kv};
pub use pool::{BlockPool, DEFAULT_BLOCK_SIZE};
