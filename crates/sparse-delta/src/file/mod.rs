//! Attention in an HDF5 file.

mod block;
mod cache;
mod disk;
mod element;
mod filters;
mod layout;
mod plane;
mod rows;
mod strings;
mod watch;
mod write;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::Dataset;
use hdf5::dataset::Layout;

pub use self::layout::{Access, DatasetLayout, FileLayout};
use self::rows::FileRows;
use self::watch::Watch;
pub use self::write::{CacheWriter, Precision, repack};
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
        let names = strings::read(&file.dataset("cell_names", 1)?)
            .map_err(|reason| file.fault_in("cell_names", reason))?;
        let mask = file.hdf5.link_exists("valid_gene_mask").then(|| file.mask()).transpose()?;
        let (path, rows) = (path.as_ref(), FileRows::new(file, budget)?);
        rows.file.check_unchanged()?;
        let in_file = |error| Error::in_file(path, error);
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

/// Datasets that are read whole may have this many elements; a header can claim any number.
const MAX_SMALL_DATASET: usize = 1 << 28;

struct File {
    path: PathBuf,
    hdf5: hdf5::File,
    watch: Arc<Watch>,
}

impl File {
    fn open(path: &Path) -> Result<Self, Error> {
        let fault = |reason: String| Error::in_file(path, reason);
        let watch = Watch::open(path).map_err(|error| fault(error.to_string()))?;
        let hdf5 = hdf5::File::open(path).map_err(|error| {
            match error.to_string().contains("unable to lock") {
                true => fault("another program has it open for writing".into()),
                false => fault(format!("cannot open it as HDF5: {error}")),
            }
        })?;
        Ok(Self { path: path.into(), hdf5, watch })
    }

    fn dataset(&self, name: &str, axes: usize) -> Result<Dataset, Error> {
        if !self.hdf5.link_exists(name) {
            return Err(self.fault_in(name, "it is missing"));
        }
        let dataset = self.hdf5.dataset(name).map_err(|error| self.fault_in(name, error))?;
        let creation = dataset.dcpl().map_err(|error| self.fault_in(name, error))?;
        if dataset.filename() != self.hdf5.filename()
            || creation.layout() == Layout::Virtual
            || !creation.external().is_empty()
        {
            let reason = "its data is virtual or in another file, where a change would go unnoticed; copy it into this one";
            return Err(self.fault_in(name, reason));
        }
        if let Some(filter) = dataset.filters().iter().find(|filter| !filter.decode_enabled()) {
            return Err(self.fault_in(
                name,
                format!(
                    "its filter {filter:?} is not built in; store it plain, or with gzip or lzf"
                ),
            ));
        }
        let shape = dataset.shape();
        if shape.len() != axes {
            return Err(self.fault_in(
                name,
                format!("its shape is {shape:?}, but it should have {axes} axes"),
            ));
        }
        if axes < 3
            && shape.iter().fold(1usize, |size, &len| size.saturating_mul(len)) > MAX_SMALL_DATASET
        {
            return Err(self.fault_in(
                name,
                format!("its shape {shape:?} is past the limit of 2^28 elements"),
            ));
        }
        Ok(dataset)
    }

    fn mask(&self) -> Result<Vec<bool>, Error> {
        // The library converts h5py's booleans, an enum, to numbers too.
        let flags = self.dataset("valid_gene_mask", 1)?.read_raw::<f64>();
        let flags = flags.map_err(|error| self.fault_in("valid_gene_mask", error))?;
        Ok(flags.into_iter().map(|flag| flag != 0.0).collect())
    }

    fn check_unchanged(&self) -> Result<(), Error> {
        if self.watch.has_changed() {
            Err(Error::FileChanged { path: self.path.clone() })
        } else {
            Ok(())
        }
    }

    fn fault_in(&self, dataset: &str, reason: impl Display) -> Error {
        Error::in_file(&self.path, format!("dataset `{dataset}`: {reason}"))
    }
}
