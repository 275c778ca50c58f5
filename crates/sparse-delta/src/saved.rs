//! Statistics in a file, with digests of what they were measured on.

use std::io;
use std::path::Path;

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::batch::{Batch, LoadedCell, for_each_batch};
use crate::statistics::Sample;
use crate::{Attention, Error, Features, Normalization, RawFeatures, Statistics, whole_file};

const VERSION: u32 = 2;
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(serde::Serialize, serde::Deserialize)]
struct Saved {
    version: u32,
    attention: String,
    table: String,
    top_k: usize,
    normalization: Normalization,
    mean: Vec<f32>,
    variance: Vec<f32>,
    /// Of the means and variances. Version 1 has none.
    #[serde(default)]
    checksum: String,
}

impl Saved {
    fn read(path: &Path) -> io::Result<Self> {
        let file = whole_file::open_regular(path)?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("it is past the limit of 64 MiB"));
        }
        let text = io::read_to_string(io::Read::take(file, MAX_FILE_BYTES))?;
        Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?)
    }
}

impl Features {
    /// Saves the statistics as JSON, for [`RawFeatures::load_statistics`]. The file is replaced whole,
    /// through any link, and keeps its permissions.
    pub fn save_statistics(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let raw = self.raw();
        let statistics = self.statistics();
        let saved = Saved {
            version: VERSION,
            attention: attention_digest(raw.attention(), statistics.normalization())?,
            table: numbers_digest(&raw.table().to_vec()),
            top_k: raw.top_k(),
            normalization: statistics.normalization(),
            mean: statistics.mean().into(),
            variance: statistics.variance().into(),
            checksum: checksum(statistics),
        };
        let write = || whole_file::replace(path, &serde_json::to_vec(&saved)?);
        write().map_err(|error| Error::in_file(path, format!("cannot write it: {error}")))
    }
}

impl RawFeatures {
    /// [`Self::normalize`] by statistics that were saved. They are refused after any edit that would
    /// change them, and for another table or `top_k`; a copy or a repack of the attention will do.
    ///
    /// It reads the rows that they were measured on, and no others.
    pub fn load_statistics(self, path: impl AsRef<Path>) -> Result<Features, Error> {
        let path = path.as_ref();
        let saved = Saved::read(path).map_err(|error| {
            Error::in_file(path, format!("cannot read it as statistics: {error}"))
        })?;
        if !(1..=VERSION).contains(&saved.version) {
            return Err(Error::in_file(
                path,
                format!("it is of version {}; a newer sparse-delta may read it", saved.version),
            ));
        } else if saved.top_k != self.top_k() {
            return Err(Error::OtherStatistics("top_k"));
        } else if saved.table != numbers_digest(&self.table().to_vec()) {
            return Err(Error::OtherStatistics("table"));
        }
        let settings = saved.normalization;
        let width = self.table().width();
        let statistics = Statistics::checked(saved.mean, saved.variance, settings, width)
            .filter(|statistics| saved.version == 1 || saved.checksum == checksum(statistics))
            .ok_or_else(|| Error::in_file(path, "its means or variances are damaged"))?;

        let is_current = match saved.version {
            // Its digest left out most cells, so only measuring again can tell.
            1 => Statistics::sample(&self, settings)?.is_within_rounding_of(&statistics),
            _ => saved.attention == attention_digest(self.attention(), settings)?,
        };
        if !is_current {
            return Err(Error::OtherStatistics("file of attention"));
        }
        Ok(Features::new(self, statistics))
    }
}

fn checksum(statistics: &Statistics) -> String {
    numbers_digest(&[statistics.mean(), statistics.variance()].concat())
}

fn numbers_digest(numbers: &[f32]) -> String {
    let bytes: Vec<_> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
    format!("{:016x}", xxh3_64(&bytes))
}

/// Of the shape, the mask, the names, the sample and its rows, however they are stored.
fn attention_digest(attention: &Attention, settings: Normalization) -> Result<String, Error> {
    let shape = attention.shape();
    let Sample { pairs, genes } = Sample::draw(attention, settings)?;
    let mut digest = Xxh3::new();
    let sizes = [shape.cells, shape.genes, shape.stored];
    for numbers in [&sizes[..], &attention.valid_genes(), pairs.as_flattened(), &genes] {
        for &number in [numbers.len()].iter().chain(numbers) {
            digest.update(&(number as u64).to_le_bytes());
        }
    }
    for name in attention.cell_names() {
        digest.update(name.as_bytes());
        digest.update(&[0]);
    }

    // Each cell once, and in the order of the file.
    let mut cells = pairs.into_flattened();
    cells.sort_unstable();
    cells.dedup();
    let cells: Vec<_> = cells.into_iter().map(|cell| [cell; 2]).collect();
    for_each_batch(attention, &cells, &genes, |batch| {
        let parts: Vec<_> = batch.cells.par_iter().map(|cell| cell_digest(batch, cell)).collect();
        for part in parts {
            digest.update(&part.to_le_bytes());
        }
        Ok(())
    })?;
    Ok(format!("{:016x}", digest.digest()))
}

fn cell_digest(batch: &Batch<'_>, cell: &LoadedCell<'_>) -> u64 {
    let stored = batch.attention.shape().stored;
    let mut digest = Xxh3::new();
    let mut row = Vec::new();
    for gene in 0..batch.genes.len() {
        let start = batch.row_number(cell, gene) * stored;
        row.clear();
        cell.entries.widen(start..start + stored, &mut row);
        let (values, columns) = row.split_at_mut(stored);
        for (value, column) in values.iter_mut().zip(columns) {
            // Padding counts the same whatever its column, which a repack may change.
            let is_padding = f32::from_bits(*value) == 0.0;
            *value = if is_padding { 0 } else { value.to_le() };
            *column = if is_padding { 0 } else { column.to_le() };
        }
        digest.update(bytemuck::cast_slice(&row));
    }
    digest.digest()
}
