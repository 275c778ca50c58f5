//! `stats` and `lookup`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;

use kindling_cli::{Report, npy, progress_bar};
use serde_json::json;
use sparse_delta::{Error, Features, Normalization, RawFeatures};

use crate::inputs::{Source, read_genes, read_pairs};

/// Features are written this many numbers at a time.
const BATCH_NUMBERS: usize = 32 << 20;

#[derive(clap::Args)]
#[group(id = "sample")]
struct Sample {
    /// The standard deviation that each column is scaled to
    #[arg(long, value_name = "S", default_value_t = Normalization::default().target_std)]
    target_std: f32,
    /// Random pairs to measure the statistics on
    #[arg(long, value_name = "N", default_value_t = Normalization::default().pairs)]
    sample_pairs: usize,
    /// Picks those pairs, and their genes
    #[arg(long, default_value_t = Normalization::default().seed)]
    seed: u32,
}

impl Sample {
    fn measure(&self, raw: RawFeatures) -> Result<Features, Error> {
        let spinner =
            indicatif::ProgressBar::new_spinner().with_message("measuring the statistics");
        spinner.enable_steady_tick(std::time::Duration::from_millis(200));
        raw.normalize(Normalization {
            target_std: self.target_std,
            pairs: self.sample_pairs,
            seed: self.seed,
        })
    }
}

#[derive(clap::Args)]
pub(crate) struct StatsOptions {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    sample: Sample,
    /// Save them, for `lookup --stats` or `load_statistics`
    #[arg(short, long, value_name = "STATS.json")]
    output: Option<PathBuf>,
}

pub(crate) fn stats(options: &StatsOptions) -> Result<Report> {
    let output =
        options.output.as_ref().map(|path| options.source.output(path, &[])).transpose()?;
    let features = options.sample.measure(options.source.open()?)?;
    if let Some(output) = output {
        output.write_at(|partial| Ok(features.save_statistics(partial)?))?;
    }
    let (mean, variance) = (features.statistics().mean(), features.statistics().variance());
    let mut text = "column         mean     variance".to_owned();
    text.extend(
        (0..mean.len())
            .map(|at| format!("\n{at:>6}  {:>11.4e}  {:>11.4e}", mean[at], variance[at])),
    );
    Report::new(text, json!({"mean": mean, "variance": variance}))
}

#[derive(clap::Args)]
pub(crate) struct LookupOptions {
    #[command(flatten)]
    source: Source,
    /// Cell names, in columns `source` and `target`
    #[arg(long, value_name = "PAIRS.csv")]
    pairs: PathBuf,
    /// Gene indices, in the order wanted [default: all]
    #[arg(long, value_name = "G.npy")]
    genes: Option<PathBuf>,
    /// Do not standardise
    #[arg(long, conflicts_with_all = ["stats", "sample"])]
    raw: bool,
    /// Standardise by statistics that `stats` saved
    #[arg(long, value_name = "STATS.json", conflicts_with = "sample")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    sample: Sample,
    /// The file to write or replace
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
}

pub(crate) fn run(options: &LookupOptions) -> Result<Report> {
    let LookupOptions { source, output, .. } = options;
    let file = source
        .output(output, &[Some(&options.pairs), options.genes.as_ref(), options.stats.as_ref()])?;
    let (raw, device) = (source.open()?, Device::flex());
    let pairs = read_pairs(&options.pairs, raw.attention())
        .with_context(|| options.pairs.display().to_string())?;
    let genes = match &options.genes {
        Some(path) => read_genes(path).with_context(|| path.display().to_string())?,
        None => (0..raw.attention().shape().genes).collect(),
    };
    ensure!(!genes.is_empty(), "--genes lists no gene");
    // This checks the genes before the statistics take their time.
    raw.select(&pairs[..0], &genes)?;
    let features = match &options.stats {
        _ if options.raw => None,
        Some(path) => Some(raw.clone().load_statistics(path)?),
        None => Some(options.sample.measure(raw.clone())?),
    };

    let shape = [pairs.len(), genes.len(), raw.table().width()];
    let bar = progress_bar("pairs", pairs.len());
    let at_a_time = (BATCH_NUMBERS / (shape[1] * shape[2])).max(1);
    file.write(|file| {
        npy::write_header::<f32>(file, &shape)?;
        for batch in pairs.chunks(at_a_time) {
            let tensor = match &features {
                Some(features) => features.lookup(batch, &genes, &device)?,
                None => raw.lookup(batch, &genes, &device)?,
            };
            let written = file.write_all(tensor.into_data().as_bytes());
            written.with_context(|| format!("cannot write {}", output.display()))?;
            bar.inc(batch.len() as u64);
        }
        Ok(())
    })?;
    Report::new(format!("{}: {shape:?}", output.display()), json!({"shape": shape}))
}
