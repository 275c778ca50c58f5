#![doc = include_str!("../README.md")]

mod attention;
mod batch;
mod error;
mod features;
#[cfg(feature = "hdf5")]
mod file;
mod kernel;
mod source;
mod statistics;
#[cfg(feature = "proptest")]
pub mod strategies;
mod table;

pub use attention::{Attention, Cell};
pub use error::Error;
pub use features::{DEFAULT_TOP_K, Features, Genes, RawFeatures};
pub use half::f16;
pub use kindling_tensor::set_spare_limit;
pub use source::{Entries, RowSource, Rows, Shape};
pub use statistics::{Normalization, Statistics};
pub use table::Table;
