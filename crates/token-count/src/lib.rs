#![doc = include_str!("../README.md")]

mod counter;
mod error;
#[cfg(feature = "hub")]
mod hub;
mod kv;
mod model;
mod shared;

pub use counter::TokenCounter;
pub use error::Error;
pub use kv::KvGeometry;
pub use model::{DEFAULT_MODEL, Model};
pub use shared::{count, encode};
