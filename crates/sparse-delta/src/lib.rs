#![doc = include_str!("../README.md")]

mod attention;
mod batch;
mod error;
mod features;
#[cfg(feature = "hdf5")]
mod file;
mod kernel;
#[cfg(feature = "train")]
mod loader;
mod prefetch;
#[cfg(any(feature = "train", feature = "wgpu", feature = "cuda"))]
mod product;
mod sampler;
mod saved;
mod selection;
mod source;
mod statistics;
#[cfg(feature = "proptest")]
pub mod strategies;
mod table;
mod whole_file;

pub use attention::{Attention, Cell};
pub use error::Error;
pub use features::{DEFAULT_TOP_K, Features, Genes, RawFeatures};
#[cfg(feature = "hdf5")]
pub use file::{Access, CacheWriter, DEFAULT_BUDGET, DatasetLayout, FileLayout, ValueType, repack};
pub use half::f16;
pub use kernel::Pick;
pub use kindling_tensor::set_spare_limit;
#[cfg(feature = "train")]
pub use loader::FeatureBatch;
pub use prefetch::{Prefetch, prefetch};
pub use sampler::{Draw, Sampler, Steps};

pub use selection::Selection;
pub use source::{Entries, RowSource, Rows, Shape};
pub use statistics::{Normalization, Statistics};
pub use table::Table;
