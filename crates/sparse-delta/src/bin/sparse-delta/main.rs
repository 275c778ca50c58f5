//! The `sparse-delta` command.

mod bench;
mod inputs;
mod inspect;
mod lookup;

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::Parser;
use kindling_cli::{Report, progress_bar};
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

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
        Command::Repack { cache, output } => {
            let left_out = sparse_delta::repack(&cache.path, output, cache.budget(), progress()?)?;
            left_out.iter().for_each(|item| eprintln!("left out: {item}"));
            let bytes = output.metadata()?.len();
            Report::new(
                format!("{}: {}", output.display(), indicatif::HumanBytes(bytes)),
                json!({"bytes": bytes, "left_out": left_out}),
            )
        }
        Command::Stats(options) => lookup::stats(options),
        Command::Lookup(options) => lookup::run(options),
        Command::Bench(options) => bench::run(options),
    }
}

/// Draws the share that is done, on a terminal. After Ctrl-C it says to stop, so that an unfinished
/// output is deleted; a second one kills.
fn progress() -> Result<impl FnMut(f64) -> ControlFlow<()>> {
    let is_interrupted = Arc::new(AtomicBool::new(false));
    for signal in [
        SIGINT,
        SIGTERM,
        #[cfg(unix)]
        signal_hook::consts::SIGHUP,
    ] {
        signal_hook::flag::register_conditional_default(signal, is_interrupted.clone())?;
        signal_hook::flag::register(signal, is_interrupted.clone())?;
    }
    let bar = progress_bar("percent", 100);
    Ok(move |done| {
        bar.set_position((done * 100.0) as u64);
        if is_interrupted.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })
}
