//! A small Llama in burn, which the tour and the tests run the crates against.

mod config;
mod llama;
mod weights;

pub use config::Config;
pub use llama::{Llama, most_likely};
