//! The files that commands read.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kindling_cli::npy::{Array, read_floats, read_integers};
use kindling_cli::{Output, csv, read_text};
use positioned_io::ReadAt;
use sparse_delta::{Attention, Cell, DEFAULT_BUDGET, DEFAULT_TOP_K, RawFeatures, Table};

const MAX_PAIRS_MIB: u64 = 1024;

#[derive(clap::Args)]
pub(crate) struct Cache {
    /// HDF5 with attn_values, attn_indices and cell_names
    #[arg(value_name = "CACHE.h5")]
    pub(crate) path: PathBuf,
    /// The memory that reading it may take
    #[arg(long, value_name = "MIB", default_value_t = (DEFAULT_BUDGET >> 20) as u32, value_parser = clap::value_parser!(u32).range(1..))]
    memory: u32,
}

impl Cache {
    pub(crate) fn budget(&self) -> usize {
        (self.memory as usize).saturating_mul(1 << 20)
    }
}

#[derive(clap::Args)]
pub(crate) struct Source {
    #[command(flatten)]
    cache: Cache,
    /// Floats, [genes, width] [default: the cache's pca_basis]
    #[arg(long, value_name = "T.npy")]
    table: Option<PathBuf>,
    /// Differences kept of each row
    #[arg(long, value_name = "K", default_value_t = DEFAULT_TOP_K)]
    top_k: usize,
}

impl Source {
    pub(crate) fn open(&self) -> Result<RawFeatures> {
        let attention = Attention::open_within(&self.cache.path, self.cache.budget())?;
        let table = match &self.table {
            Some(path) => read_table(path).with_context(|| path.display().to_string())?,
            None => attention.pca_basis().context("no --table was given")?,
        };
        Ok(RawFeatures::new(attention, table, self.top_k)?)
    }

    /// Fails now, before any long work, if writing `output` would replace what is read or cannot be done.
    pub(crate) fn output(&self, path: &Path, others: &[Option<&PathBuf>]) -> Result<Output> {
        let inputs = [Some(&self.cache.path), self.table.as_ref()];
        let output = Output::new(path, inputs.iter().chain(others).flatten())?;
        // Under whatever name.
        ensure!(!is_hdf5(path), "{} is an HDF5 file, and would be overwritten", path.display());
        Ok(output)
    }
}

/// By its signature alone, as one that is damaged or being written is worth keeping too.
fn is_hdf5(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    // It follows a user block, whose size is a power of two.
    let mut offsets = std::iter::once(0).chain((9..63).map(|power| 1 << power));
    offsets.any(|offset| {
        let mut signature = [0; 8];
        file.read_exact_at(offset, &mut signature).is_ok() && signature == *b"\x89HDF\r\n\x1a\n"
    })
}

fn read_table(path: &Path) -> Result<Table> {
    let Array { shape, values } = read_floats(path)?;
    let [_, width] = shape[..] else { bail!("its shape is {shape:?}, not [genes, width]") };
    Ok(Table::new(&values.into_iter().map(|value| value as f32).collect::<Vec<_>>(), width)?)
}

pub(crate) fn read_genes(path: &Path) -> Result<Vec<usize>> {
    let Array { shape, values } = read_integers(path)?;
    let axes = shape.iter().filter(|&&len| len != 1).count();
    ensure!(axes <= 1, "its shape is {shape:?}, not [genes]");
    Ok(values)
}

/// Each pair's rows.
pub(crate) fn read_pairs(path: &Path, attention: &Attention) -> Result<Vec<(usize, usize)>> {
    let text = read_text(path, MAX_PAIRS_MIB)?;
    let with_delimiter = |delimiter| {
        let mut rows = csv::rows(&text, delimiter);
        let (_, header) = rows.next()?;
        let column = |name| {
            let mut found =
                (0..header.len()).filter(|&at| header[at].trim().eq_ignore_ascii_case(name));
            found.next().filter(|_| found.next().is_none())
        };
        Some(([column("source")?, column("target")?], header.len(), rows))
    };
    let (columns, fields, rows) = b",;\t|"
        .iter()
        .copied()
        .find_map(with_delimiter)
        .context("its first line must name one column `source` and one `target`")?;
    let pair = |(line, row): (u64, csv::StringRecord)| {
        let cell = |column: usize| {
            let is_whole = row.iter().skip(fields).all(|field| field.trim().is_empty());
            let name = row
                .get(column)
                .filter(|_| is_whole)
                .with_context(|| format!("it has {} fields, not {fields}", row.len()))?;
            // A cell's own name may have spaces around it.
            match name.row_in(attention) {
                Err(sparse_delta::Error::UnknownCell(_)) => {
                    anyhow::Ok(name.trim().row_in(attention)?)
                }
                row => Ok(row?),
            }
        };
        cell(columns[0])
            .and_then(|source| Ok((source, cell(columns[1])?)))
            .with_context(|| format!("line {line}"))
    };
    let pairs = rows.map(pair).collect::<Result<Vec<_>>>()?;
    ensure!(!pairs.is_empty(), "it has no pairs");
    Ok(pairs)
}
