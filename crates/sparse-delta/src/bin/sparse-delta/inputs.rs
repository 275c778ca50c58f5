//! The files that commands read.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use npyz::{NpyFile, Order};
use sparse_delta::{Attention, Cell, DEFAULT_BUDGET, DEFAULT_TOP_K, RawFeatures, Table, f16};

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
            None => Table::pca_basis(&self.cache.path).context("no --table was given")?,
        };
        Ok(RawFeatures::new(attention, table, self.top_k)?)
    }

    /// Fails now, before any long work, if writing `output` would replace what is read or cannot be done.
    pub(crate) fn check_output(&self, output: &Path, others: &[Option<&PathBuf>]) -> Result<()> {
        let Ok(existing) = output.canonicalize() else {
            let has_folder = std::path::absolute(output)?.with_file_name("").is_dir();
            ensure!(has_folder, "the folder of {} does not exist", output.display());
            return Ok(());
        };
        ensure!(existing.is_file(), "{} is not a regular file", output.display());
        let inputs = [Some(&self.cache.path), self.table.as_ref()];
        let mut inputs =
            inputs.iter().chain(others).flatten().flat_map(|input| input.canonicalize());
        ensure!(
            inputs.all(|input| input != existing),
            "{} is an input, and would be overwritten",
            output.display()
        );
        ensure!(
            hdf5::File::open(&existing).is_err(),
            "{} is an HDF5 file, and would be overwritten",
            output.display()
        );
        Ok(())
    }
}

/// The file's numbers if they are of one of the types, each converted.
macro_rules! read_as {
    ($file:ident, [$($type:ty),+], $convert:expr, $wanted:literal) => {'read: {
        $(let $file = match $file.try_data::<$type>() {
            Ok(numbers) => break 'read numbers.map(|number| $convert(number.context("it is cut short")?)).collect::<Result<Vec<_>>>()?,
            Err(file) => file,
        };)+
        bail!("it holds {}, not {}", $file.dtype().descr(), $wanted)
    }};
}

fn open_npy(path: &Path) -> Result<NpyFile<BufReader<File>>> {
    NpyFile::new(BufReader::new(File::open(path)?)).context("it is not an npy file")
}

#[allow(clippy::useless_conversion, reason = "one expression serves all types")]
fn read_table(path: &Path) -> Result<Table> {
    let file = open_npy(path)?;
    let (&[genes, width], order) = (file.shape(), file.order()) else {
        bail!("its shape is {:?}, not [genes, width]", file.shape());
    };
    let (genes, width) = (genes as usize, width as usize);
    let mut values =
        read_as!(file, [f16, f32, f64], |value| anyhow::Ok(f64::from(value) as f32), "floats");
    if order == Order::Fortran {
        values = (0..values.len()).map(|at| values[at % width * genes + at / width]).collect();
    }
    Ok(Table::new(&values, width)?)
}

pub(crate) fn read_genes(path: &Path) -> Result<Vec<usize>> {
    let file = open_npy(path)?;
    ensure!(
        file.shape().iter().filter(|&&len| len != 1).count() <= 1,
        "its shape is {:?}, not [genes]",
        file.shape()
    );
    let index =
        |gene: i128| usize::try_from(gene).with_context(|| format!("there is no gene {gene}"));
    Ok(read_as!(
        file,
        [i64, i32, i16, i8, u64, u32, u16, u8],
        |gene| index(i128::from(gene)),
        "integers"
    ))
}

/// Each pair's rows.
pub(crate) fn read_pairs(path: &Path, attention: &Attention) -> Result<Vec<(usize, usize)>> {
    let text = std::fs::read_to_string(path)?;
    let with_delimiter = |delimiter| {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder
            .delimiter(delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut rows = reader
            .into_records()
            .flatten()
            .filter(|row| row.iter().any(|field| !field.trim().is_empty()));
        let header = rows.next()?;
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
    let pair = |row: csv::StringRecord| {
        let line = row.position().map_or(0, csv::Position::line);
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
