#![doc = include_str!("../README.md")]

mod bins;
mod codec;
mod encode;
mod error;
mod records;
mod rules;
mod runs;
mod saved;
#[cfg(feature = "proptest")]
pub mod strategies;
mod temporal;
#[cfg(feature = "burn")]
mod tensors;
mod train;
mod vocabulary;

pub use bins::{ABSENT, Bins, MAX_BINS, MAX_DIMENSIONS, MAX_VOCAB_SIZE};
pub use codec::{Codec, Decoder, Dimension, Episode, Escapes, FitProgress, Kind, Layout};
pub use encode::TokenRows;
pub use error::Error;
pub use records::Records;
#[cfg(feature = "burn")]
pub use tensors::{TokenBatch, forbidden_next};
pub use train::{Progress, Report, train, train_with_progress};
pub use vocabulary::Vocabulary;
