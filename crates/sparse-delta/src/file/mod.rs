//! Attention in an HDF5 file.

mod block;
mod cache;
mod chunks;
mod disk;
mod driver;
mod element;
mod fill;
mod filters;
mod gather;
mod handle;
mod layout;
mod map;
mod plane;
mod raw;
mod reach;
mod rows;
mod strings;
mod vet;
mod watch;
mod write;
mod written;

use std::path::Path;

use self::handle::File;
pub use self::layout::{Access, DatasetLayout, FileLayout};
pub(crate) use self::rows::FileRows;
pub use self::write::{CacheWriter, ValueType, repack};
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
        File::open(path.as_ref())?.read(|file| {
            let rows = FileRows::new(file, budget)?;
            let names = file.names(rows.shape.cells)?;
            let mask = rows.mask.clone();
            let attention = Self::new(rows.shape, rows)?.with_cell_names(names)?;
            match mask {
                Some(mask) => attention.with_valid_genes(mask),
                None => Ok(attention),
            }
        })
    }

    /// As [`Table::pca_basis`], from the very file that was opened, even if another now has its name.
    pub fn pca_basis(&self) -> Result<Table, Error> {
        match self.source().as_file() {
            Some(rows) => rows.file.read(File::pca_basis),
            None => Err(Error::BadSetting("only attention from a file has a `pca_basis`".into())),
        }
    }

    /// Hits, misses and evictions of a file's chunks, decoded or mapped. Other attention has no cache.
    pub fn cache_stats(&self) -> Option<cache_stats::BaseSnapshot> {
        self.source().as_file().map(FileRows::cache_stats)
    }
}

impl Table {
    /// The `[genes, width]` dataset `pca_basis` of an HDF5 file.
    pub fn pca_basis(path: impl AsRef<Path>) -> Result<Self, Error> {
        File::open(path.as_ref())?.read(File::pca_basis)
    }
}
