//! An open file, and the checks on any dataset in it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::Dataset;
use hdf5::dataset::Layout;

use super::map::Loss;
use super::raw::{self, Stored};
use super::watch::Watch;
use super::{driver, fill, strings, vet};
use crate::error::expect_len;
use crate::{Error, Table};

const NAMES: &str = "cell_names";
const MASK: &str = "valid_gene_mask";
const BASIS: &str = "pca_basis";

/// By their axes: the power of two that limits the elements of datasets that are read whole. A header
/// can claim any number.
const MOST_ELEMENTS: [(usize, u32); 2] = [(1, 24), (2, 28)];

#[derive(Clone)]
pub(super) struct File {
    path: PathBuf,
    pub(super) hdf5: hdf5::File,
    pub(super) watch: Arc<Watch>,
    pub(super) loss: Loss,
}

impl File {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let watch = Watch::open(path).map_err(|error| Error::in_file(path, error))?;
        let hdf5 = driver::open(path, &watch).map_err(|error| {
            if watch.has_changed() {
                Error::FileChanged { path: path.into() }
            } else if error.to_string().contains(driver::LOCKED) {
                Error::in_file(path, driver::LOCKED)
            } else {
                Error::in_file(path, format!("cannot open it as HDF5: {error}"))
            }
        })?;
        Ok(Self { path: path.into(), hdf5, watch, loss: Loss::default() })
    }

    /// What `read` gives, unless the file has changed by then, which also explains any other error.
    pub(super) fn read<T>(&self, read: impl FnOnce(&Self) -> Result<T, Error>) -> Result<T, Error> {
        let outcome = read(self);
        self.check_unchanged().and(outcome)
    }

    /// Unlike the library's `link_exists`, it does not take damage for absence.
    fn has(&self, name: &str) -> Result<bool, Error> {
        raw::has_link(&self.hdf5, name).map_err(|error| self.fault_in(name, error))
    }

    pub(super) fn dataset(&self, name: &str, axes: usize) -> Result<Dataset, Error> {
        if !self.has(name)? {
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
        vet::filters(&dataset).map_err(|error| self.fault_in(name, error))?;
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
        let size = shape.iter().fold(1usize, |size, &len| size.saturating_mul(len));
        if let Some((_, power)) =
            MOST_ELEMENTS.into_iter().find(|limit| limit.0 == axes && size > 1 << limit.1)
        {
            return Err(self.fault_in(
                name,
                format!("its shape {shape:?} is past the limit of 2^{power} elements"),
            ));
        }
        Ok(dataset)
    }

    /// A dataset that is read whole. A list may leave chunks to its fill value, but a table may not.
    fn written_dataset(&self, name: &str, axes: usize) -> Result<Dataset, Error> {
        let dataset = self.dataset(name, axes)?;
        vet::dataset(&dataset).map_err(|error| self.fault_in(name, error))?;
        let is_written = || {
            Ok(match raw::stored(&dataset)? {
                Stored::Nothing if dataset.size() == 0 => true,
                Stored::Nothing => name == MASK && fill::is_chosen(&dataset.dcpl()?)?,
                Stored::Part => axes == 1 && fill::is_defined(&dataset.dcpl()?)?,
                Stored::All => true,
            })
        };
        if !is_written().map_err(|error: hdf5::Error| self.fault_in(name, error))? {
            return Err(self.fault_in(name, "all or part of it was never written"));
        }
        Ok(dataset)
    }

    pub(super) fn names(&self, cells: usize) -> Result<Vec<String>, Error> {
        let dataset = self.written_dataset(NAMES, 1)?;
        expect_len("cell names", cells, dataset.size()).map_err(|error| self.fault(error))?;
        strings::read(&dataset).map_err(|error| self.fault_in(NAMES, error))
    }

    pub(super) fn mask(&self, genes: usize) -> Result<Option<Vec<bool>>, Error> {
        if !self.has(MASK)? {
            return Ok(None);
        }
        let dataset = self.written_dataset(MASK, 1)?;
        expect_len("flags in the valid-gene mask", genes, dataset.size())
            .map_err(|error| self.fault(error))?;
        // The library converts h5py's booleans, an enum, to numbers too.
        let flags = dataset.read_raw::<f64>().map_err(|error| self.fault_in(MASK, error))?;
        Ok(Some(flags.into_iter().map(|flag| flag != 0.0).collect()))
    }

    pub(super) fn pca_basis(&self) -> Result<Table, Error> {
        let dataset = self.written_dataset(BASIS, 2)?;
        let values = dataset.read_raw().map_err(|error| self.fault_in(BASIS, error))?;
        Table::new(&values, dataset.shape()[1]).map_err(|error| self.fault_in(BASIS, error))
    }

    pub(super) fn check_unchanged(&self) -> Result<(), Error> {
        if self.watch.has_changed() {
            Err(Error::FileChanged { path: self.path.clone() })
        } else if self.loss.has_happened() {
            Err(self.fault("the system failed to read a part of it; open it again"))
        } else {
            Ok(())
        }
    }

    pub(super) fn fault(&self, reason: impl Display) -> Error {
        Error::in_file(&self.path, reason)
    }

    pub(super) fn fault_in(&self, dataset: &str, reason: impl Display) -> Error {
        self.fault(format!("dataset `{dataset}`: {reason}"))
    }
}
