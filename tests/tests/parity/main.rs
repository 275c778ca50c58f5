//! Each crate beside its Python reference. `tests/python/suites` makes the cases.

mod cache_stats;
mod jinja;
mod kv_blocks;
mod llama;
mod setbpe;
#[cfg(feature = "hdf5")]
mod sparse_delta;
mod token_count;
