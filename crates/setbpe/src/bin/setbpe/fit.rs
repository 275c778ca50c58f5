//! `train` and `fit`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use kindling_cli::npy::{Array, read_integers};
use kindling_cli::{Output, Report, progress_bar};
use serde_json::json;
use setbpe::{Bins, Codec, Dimension, FitProgress, Kind, Layout, Records};

use crate::data::Source;
use crate::input::read_file;

#[derive(clap::Args)]
pub(crate) struct TrainOptions {
    /// An npy file of integers, [rows, dimensions]; -1 is an absent cell
    codes: PathBuf,
    /// Each dimension's number of cells
    #[arg(long, required = true, value_delimiter = ',')]
    bins: Vec<u32>,
    /// An npy file of each row's weight [default: 1]
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
    /// Atoms plus merges
    #[arg(long, value_name = "N")]
    vocab_size: usize,
    /// The most threads to use; merging takes one [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    #[arg(short, long, value_name = "VOCAB.json")]
    output: PathBuf,
}

pub(crate) fn train(options: &TrainOptions) -> Result<Report> {
    rayon::ThreadPoolBuilder::new().num_threads(options.threads.unwrap_or(0)).build_global()?;
    let inputs = options.weights.iter().chain([&options.codes]);
    let (output, bins) = (Output::new(&options.output, inputs)?, Bins::new(options.bins.clone())?);
    let Array { shape, values: cells } = read_file(&options.codes, read_integers)?;
    ensure!(
        matches!(shape[..], [_, dimensions] if dimensions == bins.dimensions()),
        "the codes are {shape:?}, not [rows, {}] as --bins says",
        bins.dimensions()
    );
    let records = match &options.weights {
        Some(path) => Records::weighted(&bins, cells, read_file(path, read_weights)?),
        None => Records::aggregate(&bins, &cells),
    }?;
    let bar = progress_bar("merges", options.vocab_size.saturating_sub(bins.atoms()));
    let (vocabulary, report) =
        setbpe::train_with_progress(&records, options.vocab_size, |_| bar.inc(1))?;
    output.write(|file| Ok(serde_json::to_writer(file, &vocabulary)?))?;
    let text = format!(
        "{} merges: {:.3} tokens an action, from {:.3}",
        report.merges, report.tokens_per_action, report.tokens_per_action_initial
    );
    Report::new(text, report)
}

fn read_weights(path: &Path) -> Result<Vec<u64>> {
    let Array { shape, values } = read_integers(path)?;
    ensure!(
        shape.iter().filter(|&&len| len > 1).count() <= 1,
        "its shape is {shape:?}, not [rows]; give one weight for each row"
    );
    Ok(values)
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindName {
    Absolute,
    Difference,
    Discrete,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutName {
    /// Whichever spends fewer tokens on held-out data
    Best,
    /// Spatial and temporal merges; an id always sets the same dimensions
    Sets,
    /// Consecutive cells, starting at any dimension
    Runs,
}

#[derive(clap::Args)]
pub(crate) struct FitOptions {
    #[command(flatten)]
    source: Source,
    /// The largest error, in the data's units: one for all dimensions, or one for each
    #[arg(long, required = true, value_delimiter = ',', value_name = "E")]
    tolerance: Vec<f64>,
    /// What the values are: one kind for all dimensions, or one for each
    #[arg(long, default_value = "absolute", value_delimiter = ',')]
    kind: Vec<KindName>,
    /// What a token is made of
    #[arg(long, default_value = "best")]
    layout: LayoutName,
    /// The most tokens in the vocabulary
    #[arg(long, value_name = "N")]
    vocab_size: usize,
    #[arg(short, long, value_name = "CODEC.json")]
    output: PathBuf,
}

fn for_each_dimension<T: Copy>(option: &str, given: &[T], dimensions: usize) -> Result<Vec<T>> {
    match given {
        [for_all] => Ok(vec![*for_all; dimensions]),
        _ if given.len() == dimensions => Ok(given.into()),
        _ => bail!("{option} has {} values, but the data has {dimensions} dimensions", given.len()),
    }
}

pub(crate) fn fit(options: &FitOptions) -> Result<Report> {
    let files = options.source.files()?;
    let output = Output::new(&options.output, files.paths())?;
    let data = options.source.read(&files, None)?;
    let kinds =
        for_each_dimension("--kind", &options.kind, data.dimensions)?.into_iter().map(|name| {
            match name {
                KindName::Absolute => Kind::Absolute,
                KindName::Difference => Kind::Difference,
                KindName::Discrete => Kind::Discrete,
            }
        });
    let tolerances = for_each_dimension("--tolerance", &options.tolerance, data.dimensions)?;
    let dimensions: Vec<_> =
        kinds.zip(tolerances).map(|(kind, tolerance)| Dimension { kind, tolerance }).collect();

    let (pieces, bar) = (options.source.pieces(&data)?, progress_bar("trials", 1));
    let episodes = &pieces.episodes;
    let layout = match options.layout {
        LayoutName::Best => Layout::Best,
        LayoutName::Sets => Layout::Sets,
        LayoutName::Runs => Layout::Runs,
    };
    let mut codec =
        Codec::fit_with(episodes, &dimensions, options.vocab_size, layout, |progress| {
            let (of, done, len) = match progress {
                FitProgress::Trial(done, len) => ("trials", done, len),
                FitProgress::Merge(done, len) => ("merges", done, len),
                _ => return,
            };
            bar.set_message(of);
            bar.set_length(len as u64);
            bar.set_position(done as u64);
        })
        .map_err(|error| pieces.locate(error))?;
    if !data.names.is_empty() {
        codec = codec.with_names(data.names.clone())?;
    }
    output.write(|file| Ok(serde_json::to_writer(file, &codec)?))?;
    let layout = format!("{:?}", codec.layout()).to_lowercase();
    let mut text = format!(
        "{} tokens in the vocabulary, as {layout}, from {} episodes of {} dimensions",
        codec.vocab_size(),
        episodes.len(),
        data.dimensions
    );
    if !data.names.is_empty() {
        text += &format!("\ndimensions: {}", data.names.join(", "));
    }
    let object = json!({
        "codec": codec.digest(), "layout": layout, "vocab_size": codec.vocab_size(),
        "episodes": episodes.len(), "dimensions": data.dimensions, "names": data.names,
    });
    Report::new(text, object)
}
