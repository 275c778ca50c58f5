//! How a file stores its attention, and what that costs.

use std::path::Path;

use super::File;
use super::plane::Plane;
use super::rows::FileRows;
use crate::{Error, Shape};

/// How a dataset's rows reach the kernel, fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Mapped, and used where they lie.
    InPlace,
    /// Copied or converted, row by row.
    Copied,
    /// Whole chunks are read and decoded, on all threads.
    Inflated,
    /// The HDF5 library decodes whole chunks, on one thread.
    Library,
}

/// How one dataset is stored.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct DatasetLayout {
    /// Its name in the file.
    pub name: &'static str,
    /// Its element type, such as `float16`.
    pub dtype: String,
    /// A chunk's cells, genes and entries, if it has chunks.
    pub chunk: Option<Vec<usize>>,
    /// Its filters, in the order that they were applied.
    pub filters: Vec<String>,
    /// What it takes in the file.
    pub stored_bytes: u64,
    /// How it is read.
    pub access: Access,
    /// For 48 random pairs and 1,000 genes, with nothing cached: the bytes that are wanted.
    pub batch_wanted_bytes: u64,
    /// And those that are expected to be read or decoded for them.
    pub batch_touched_bytes: u64,
}

/// How a file is stored.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct FileLayout {
    /// The attention's sizes.
    pub shape: Shape,
    /// The values, and the columns.
    pub datasets: [DatasetLayout; 2],
}

impl FileLayout {
    /// The layout of a file as [`Attention::open_within`](crate::Attention::open_within) would read it.
    pub fn of(path: impl AsRef<Path>, budget: usize) -> Result<Self, Error> {
        File::open(path.as_ref())?.read(|file| {
            let rows = FileRows::new(file, budget)?;
            Ok(Self {
                shape: rows.shape,
                datasets: rows.planes.each_ref().map(|plane| describe(plane, rows.shape)),
            })
        })
    }
}

fn describe(plane: &Plane, shape: Shape) -> DatasetLayout {
    let (genes, dtype) = (shape.genes.min(1000) as f64, plane.dataset.dtype());
    let (row_bytes, share) =
        ((shape.stored * plane.element.size) as f64, genes / shape.genes as f64);
    // Of so many equal parts of the cells, those that 96 draws meet.
    let met = |parts: usize| parts as f64 * (1.0 - (1.0 - 1.0 / parts as f64).powi(96));
    let has_wanted_row = |rows: f64| 1.0 - (1.0 - share).powf(rows);
    let ([cells, gene_blocks, entry_blocks], access) = (plane.counts(), plane.access());
    let touched = if access <= Access::Copied && plane.is_mostly_mapped() {
        met(shape.cells) * shape.genes as f64 * row_bytes * has_wanted_row(1.0 + 4096.0 / row_bytes)
    } else {
        met(cells)
            * (gene_blocks * entry_blocks * plane.block_bytes()) as f64
            * has_wanted_row(plane.block[1] as f64)
    };
    DatasetLayout {
        name: plane.name,
        dtype: dtype
            .and_then(|dtype| dtype.to_descriptor())
            .map(|dtype| dtype.to_string())
            .unwrap_or_default(),
        chunk: plane.dataset.chunk(),
        filters: plane.filters.iter().map(|filter| format!("{filter:?}").to_lowercase()).collect(),
        stored_bytes: plane.dataset.storage_size(),
        access,
        batch_wanted_bytes: (met(shape.cells) * genes * row_bytes) as u64,
        batch_touched_bytes: touched as u64,
    }
}
