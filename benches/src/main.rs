//! Times a crate beside its baselines. `cargo xtask bench` runs each suite in a process of its own.

mod cache_stats;
mod chart;
mod codec;
mod eviction;
mod kv_blocks;
mod kv_quality;
mod kv_store;
#[cfg(feature = "peers")]
mod kv_tiers;
mod measure;
mod setbpe;
mod setup;
#[cfg(feature = "hdf5")]
mod sparse_delta;
#[cfg(feature = "hdf5")]
mod sparse_files;
#[cfg(feature = "hdf5")]
mod sweep;
#[cfg(feature = "peers")]
mod token_count;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::setup::Setup;

#[derive(Parser)]
struct Arguments {
    suite: Suite,
    #[command(flatten)]
    setup: Setup,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    CacheStats,
    Codec,
    Eviction,
    KvBlocks,
    KvQuality,
    KvStore,
    #[cfg(feature = "peers")]
    KvTiers,
    /// Prints the memory that opening the store in `--data` takes, in a heap that has none to spare.
    #[value(hide = true)]
    OpenStore,
    Setbpe,
    #[cfg(feature = "hdf5")]
    SparseDelta,
    #[cfg(feature = "hdf5")]
    SparseFiles,
    #[cfg(feature = "hdf5")]
    SparseSizes,
    #[cfg(feature = "hdf5")]
    Sweep,
    #[cfg(feature = "hdf5")]
    SweepBackends,
    #[cfg(feature = "hdf5")]
    SweepCommands,

    #[cfg(feature = "peers")]
    TokenCount,
}

fn main() -> Result<()> {
    let Arguments { suite, setup } = Arguments::parse();
    match suite {
        Suite::CacheStats => cache_stats::run(),
        Suite::Codec => codec::run(&setup),
        Suite::Eviction => eviction::run(&setup),
        Suite::KvBlocks => kv_blocks::run(&setup),
        Suite::KvStore => kv_store::run(&setup),
        Suite::KvQuality => kv_quality::run(&setup),
        #[cfg(feature = "peers")]
        Suite::KvTiers => kv_tiers::run(&setup),
        Suite::OpenStore => kv_store::print_memory_of_opening(&setup.data),
        Suite::Setbpe => setbpe::run(&setup),
        #[cfg(feature = "hdf5")]
        Suite::SparseDelta => sparse_delta::run(&setup),
        #[cfg(feature = "hdf5")]
        Suite::SparseFiles => sparse_files::run(&setup),
        #[cfg(feature = "hdf5")]
        Suite::SparseSizes => sparse_delta::other_sizes(&setup),
        #[cfg(feature = "peers")]
        Suite::TokenCount => token_count::run(&setup),
        #[cfg(feature = "hdf5")]
        Suite::Sweep => sweep::operations(&setup),
        #[cfg(feature = "hdf5")]
        Suite::SweepBackends => sweep::other_backends(&setup),
        #[cfg(feature = "hdf5")]
        Suite::SweepCommands => sweep::commands(&setup),
    }?;
    chart::update(&setup)
}
