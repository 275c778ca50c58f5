//! Attention in an HDF5 file.

mod block;
mod cache;
mod disk;
mod element;
mod filters;
mod handle;
mod layout;
mod plane;
mod rows;
mod strings;
mod watch;
mod write;

use std::path::Path;

use self::handle::File;
pub use self::layout::{Access, DatasetLayout, FileLayout};
use self::rows::FileRows;

pub use self::write::{CacheWriter, ValueType, repack};
use crate::error::expect_len;
use crate::{Attention, Error, Table};

/// The memory that a file may take, unless [`Attention::open_within`] says otherwise: 2 GiB.
pub const DEFAULT_BUDGET: usize = 2 << 30;

const VALUES: &str = "attn_values";
const COLUMNS: &str = "attn_indices";

impl Attention {
    /// Opens an HDF5 file with these datasets. Rows are read when they are looked up.
    ///
    /// | Dataset | Shape | Type |
    /// | --- | --- | --- |
    /// | `attn_values` | `[cells, genes, stored]` | any float |
    /// | `attn_indices` | the same | any integer |
    /// | `cell_names` | `[cells]` | strings |
    /// | `valid_gene_mask`, optional | `[genes]` | boolean or integer |
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_within(path, DEFAULT_BUDGET)
    }

    /// [`Self::open`], with `budget` bytes for the file's chunk index, its cached and mapped chunks,
    /// and one lookup's rows.
    pub fn open_within(path: impl AsRef<Path>, budget: usize) -> Result<Self, Error> {
        let file = File::open(path.as_ref())?;
        let mask = file.hdf5.link_exists("valid_gene_mask").then(|| file.mask()).transpose()?;
        let (path, rows) = (path.as_ref(), FileRows::new(file, budget)?);
        let names = rows.file.dataset("cell_names", 1)?;
        let in_file = |error| Error::in_file(path, error);
        expect_len("cell names", rows.shape.cells, names.size()).map_err(in_file)?;
        let names =
            strings::read(&names).map_err(|reason| rows.file.fault_in("cell_names", reason))?;
        rows.file.check_unchanged()?;
        let attention = Self::new(rows.shape, rows)?.with_cell_names(names).map_err(in_file)?;
        match mask {
            Some(mask) => attention.with_valid_genes(mask).map_err(in_file),
            None => Ok(attention),
        }
    }

    /// Hits, misses and evictions of a file's chunks, decoded or mapped. Other attention has no cache.
    pub fn cache_stats(&self) -> Option<cache_stats::BaseSnapshot> {
        self.source().cache_stats()
    }
}

impl Table {
    /// The `[genes, width]` dataset `pca_basis` of an HDF5 file.
    pub fn pca_basis(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = File::open(path.as_ref())?;
        let dataset = file.dataset("pca_basis", 2)?;
        let values = dataset.read_raw().map_err(|error| file.fault_in("pca_basis", error))?;
        Self::new(&values, dataset.shape()[1]).map_err(|error| file.fault_in("pca_basis", error))
    }
}
