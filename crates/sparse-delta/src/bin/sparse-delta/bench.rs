//! `bench`.

use std::time::Instant;

use anyhow::Result;
use burn::tensor::Device;
use kindling_cli::Report;
use serde_json::json;
use sparse_delta::Sampler;

use crate::inputs::Source;

const PAIRS: usize = 48;
const GENES: usize = 1000;
const WARM_UP: usize = 3;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    /// Batches to time, after three that warm up
    #[arg(long, value_name = "N", default_value = "21", value_parser = clap::value_parser!(u16).range(1..))]
    batches: u16,
}

/// The lookup is the raw one: standardising costs the same, but needs statistics first.
pub(crate) fn run(options: &Options) -> Result<Report> {
    let (features, device) = (options.source.open()?, Device::flex());
    let (attention, batches) = (features.attention(), usize::from(options.batches));
    let genes = attention.valid_genes().len().min(GENES);
    // Another seed in each run, as a second run would otherwise find its rows in the page cache.
    let seed = std::time::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
    let mut times = Vec::new();
    for draw in Sampler::new(attention, PAIRS, genes, seed)?.steps(0..(WARM_UP + batches) as u64) {
        let start = Instant::now();
        let _features = features.lookup(&draw.pairs, &draw.genes, &device)?;
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    let (first, times) = (times[0], &mut times[WARM_UP..]);
    times.sort_by(f64::total_cmp);
    let (median, width, threads) =
        (times[batches / 2], features.table().width(), rayon::current_num_threads());
    let text = format!(
        "{PAIRS} pairs x {genes} genes x {width}, threads: {threads}\n\
         median {median:.1} ms, from {:.1} to {:.1}; the first batch took {first:.1}",
        times[0],
        times[batches - 1]
    );
    let object = json!({
        "median_ms": median, "min_ms": times[0], "max_ms": times[batches - 1], "first_ms": first, "batches": batches,
        "pairs": PAIRS, "genes": genes, "width": width, "threads": threads, "cache": attention.cache_stats(),
    });
    Report::new(text, object)
}
