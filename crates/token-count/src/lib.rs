#![doc = include_str!("../README.md")]

#[cfg(feature = "async")]
mod background;
mod budget;
#[cfg(feature = "chat")]
mod chat;
mod counter;
mod cuts;
mod error;
mod folder;
#[cfg(feature = "hub")]
mod hub;
mod kv;
mod load;
mod long_encode;
mod model;
mod reader;
mod running;
mod seams;
mod shared;
#[cfg(feature = "proptest")]
pub mod strategies;
#[cfg(feature = "burn")]
mod tensors;
#[cfg(test)]
mod tests;

#[cfg(feature = "chat")]
pub use chat::{Chat, ChatTemplate};
pub use counter::TokenCounter;
pub use error::Error;
pub use kv::{KvDtype, KvGeometry, KvLayout, KvMemory, LayerKind, LayerMemory, Serving};
pub use model::{DEFAULT_MODEL, Model};
pub use running::RunningCount;
pub use seams::MAX_UNCUT_BYTES;
pub use shared::{count, encode};
#[cfg(feature = "burn")]
pub use tensors::{BatchOptions, TokenBatch};
