#![doc = include_str!("../README.md")]

mod bins;
mod encode;
mod error;
mod records;
mod rules;
mod saved;
#[cfg(feature = "proptest")]
pub mod strategies;
mod train;
mod vocabulary;

pub use bins::{ABSENT, Bins, MAX_BINS, MAX_DIMENSIONS, MAX_VOCAB_SIZE};
pub use encode::TokenRows;
pub use error::Error;
pub use records::Records;
pub use train::{Progress, Report, train, train_with_progress};
pub use vocabulary::Vocabulary;
