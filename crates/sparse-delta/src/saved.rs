//! Statistics in a file, with digests of what they were measured on.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::batch::{LoadedCell, for_each_batch};
use crate::{Attention, Error, Features, Normalization, RawFeatures, Statistics};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 64 << 20;
/// The digest of attention covers this many cells, evenly spread, or all if they are fewer.
const DIGESTED_CELLS: usize = 64;

#[derive(serde::Serialize, serde::Deserialize)]
struct Saved {
    version: u32,
    attention: String,
    table: String,
    top_k: usize,
    normalization: Normalization,
    mean: Vec<f32>,
    variance: Vec<f32>,
}

impl Features {
    /// Saves the statistics as JSON, for [`RawFeatures::load_statistics`]. The file is replaced whole.
    pub fn save_statistics(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (path, raw, statistics) = (path.as_ref(), self.raw(), self.statistics());
        let saved = Saved {
            version: VERSION,
            attention: attention_digest(raw.attention())?,
            table: table_digest(raw),
            top_k: raw.top_k(),
            normalization: statistics.normalization(),
            mean: statistics.mean().into(),
            variance: statistics.variance().into(),
        };
        let write = || -> io::Result<_> {
            let mut file = partial_file(path)?;
            file.write_all(&serde_json::to_vec(&saved)?)?;
            file.as_file().sync_all()?;
            Ok(file.persist(path).map(drop)?)
        };
        write().map_err(|error| Error::in_file(path, format!("cannot write it: {error}")))
    }
}

impl RawFeatures {
    /// [`Self::normalize`] by statistics that were saved. Those of other attention, another table or
    /// another `top_k` are refused; a copy or a repack of the same attention will do.
    pub fn load_statistics(self, path: impl AsRef<Path>) -> Result<Features, Error> {
        let path = path.as_ref();
        let read = || -> io::Result<Saved> {
            let file = std::fs::File::open(path)?;
            if file.metadata()?.len() > MAX_FILE_BYTES {
                return Err(io::Error::other("it is past the limit of 64 MiB"));
            }
            let text = io::read_to_string(io::Read::take(file, MAX_FILE_BYTES))?;
            Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
        };
        let saved = read().map_err(|error| {
            Error::in_file(path, format!("cannot read it as statistics: {error}"))
        })?;
        if saved.version != VERSION {
            return Err(Error::in_file(
                path,
                format!("it is of version {}; a newer sparse-delta may read it", saved.version),
            ));
        } else if saved.top_k != self.top_k() {
            return Err(Error::OtherStatistics("top_k"));
        } else if saved.table != table_digest(&self) {
            return Err(Error::OtherStatistics("table"));
        } else if saved.attention != attention_digest(self.attention())? {
            return Err(Error::OtherStatistics("file of attention"));
        }
        let statistics = Statistics::checked(
            saved.mean,
            saved.variance,
            saved.normalization,
            self.table().width(),
        );
        let statistics =
            statistics.ok_or_else(|| Error::in_file(path, "its means or variances are damaged"))?;
        Ok(Features::new(self, statistics))
    }
}

/// A file that will become `path`, and is deleted if it is dropped before.
pub(crate) fn partial_file(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder
        .prefix("sparse-delta-")
        .suffix(".partial")
        .tempfile_in(std::path::absolute(path)?.with_file_name(""))
}

fn table_digest(features: &RawFeatures) -> String {
    let bytes: Vec<_> = features.table().to_vec().into_iter().flat_map(f32::to_le_bytes).collect();
    format!("{:016x}", xxh3_64(&bytes))
}

/// Of the shape, the names, the mask and a sample of cells, however they are stored.
fn attention_digest(attention: &Attention) -> Result<String, Error> {
    let (shape, valid, mut digest) = (attention.shape(), attention.valid_genes(), Xxh3::new());
    for number in [shape.cells, shape.genes, shape.stored].iter().chain(&valid) {
        digest.update(&(*number as u64).to_le_bytes());
    }
    attention.cell_names().iter().for_each(|name| digest.update(&[name.as_bytes(), &[0]].concat()));

    let (count, genes) = (shape.cells.min(DIGESTED_CELLS), valid);
    let cells: Vec<_> = (0..count).map(|at| [at * shape.cells / count; 2]).collect();
    for_each_batch(attention, &cells, &genes, |batch| {
        let of_cell = |cell: &LoadedCell<'_>| {
            let (mut digest, mut row) = (Xxh3::new(), Vec::new());
            for start in (0..genes.len()).map(|gene| batch.row_number(cell, gene) * shape.stored) {
                row.clear();
                cell.entries.widen(start..start + shape.stored, &mut row);
                row.iter_mut().for_each(|word| *word = word.to_le());
                digest.update(bytemuck::cast_slice(&row));
            }
            digest.digest().to_le_bytes()
        };
        digest.update(batch.cells.par_iter().map(of_cell).collect::<Vec<_>>().as_flattened());
        Ok(())
    })?;
    Ok(format!("{:016x}", digest.digest()))
}
