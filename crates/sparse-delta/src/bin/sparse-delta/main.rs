//! The `sparse-delta` command.

mod bench;
mod inputs;
mod inspect;
mod lookup;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use kindling_cli::{Output, Report, note, progress_bar};
use serde_json::json;

use crate::inputs::Cache;

/// Top-k attention-delta features from an HDF5 cache of sparse attention
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "T", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Shows a cache's layout, and what a batch will cost
    Inspect(Cache),
    /// Copies a cache into the fastest layout
    Repack {
        #[command(flatten)]
        cache: Cache,
        /// The new file, which must not exist
        #[arg(short, long, value_name = "OUT.h5")]
        output: PathBuf,
    },
    /// Measures each column's mean and variance
    Stats(lookup::StatsOptions),
    /// Writes the features of some pairs, as f32 [pairs, genes, width]
    Lookup(lookup::LookupOptions),
    /// Times lookups of 48 random pairs x 1,000 genes
    Bench(bench::Options),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    kindling_cli::finish(run(&arguments), arguments.json)
}

fn run(arguments: &Arguments) -> Result<Report> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(arguments.threads.unwrap_or(0).into())
        .build_global()?;
    match &arguments.command {
        Command::Inspect(cache) => inspect::run(cache),
        Command::Repack { cache, output } => repack(cache, output),
        Command::Stats(options) => lookup::stats(options),
        Command::Lookup(options) => lookup::run(options),
        Command::Bench(options) => bench::run(options),
    }
}

fn repack(cache: &Cache, output: &Path) -> Result<Report> {
    let left_out = Output::fresh(output)?.write_at(|partial| {
        let bar = progress_bar("percent", 100);
        let show = |done: f64| {
            bar.set_position((done * 100.0) as u64);
            ControlFlow::Continue(())
        };
        Ok(sparse_delta::repack(&cache.path, partial, cache.budget(), show)?)
    })?;
    for item in &left_out {
        note(format_args!("left out: {item}"));
    }
    let bytes = output.metadata()?.len();
    Report::new(
        format!("{}: {}", output.display(), indicatif::HumanBytes(bytes)),
        json!({"bytes": bytes, "left_out": left_out}),
    )
}
