//! An open file, and the checks on any dataset in it.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hdf5::Dataset;
use hdf5::dataset::Layout;

use super::watch::Watch;
use crate::Error;

/// By their axes: the power of two that limits the elements of datasets that are read whole. A header
/// can claim any number.
const MOST_ELEMENTS: [(usize, u32); 2] = [(1, 24), (2, 28)];

pub(super) struct File {
    path: PathBuf,
    pub(super) hdf5: hdf5::File,
    pub(super) watch: Arc<Watch>,
}

impl File {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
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

    pub(super) fn dataset(&self, name: &str, axes: usize) -> Result<Dataset, Error> {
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

    pub(super) fn mask(&self) -> Result<Vec<bool>, Error> {
        // The library converts h5py's booleans, an enum, to numbers too.
        let flags = self.dataset("valid_gene_mask", 1)?.read_raw::<f64>();
        let flags = flags.map_err(|error| self.fault_in("valid_gene_mask", error))?;
        Ok(flags.into_iter().map(|flag| flag != 0.0).collect())
    }

    pub(super) fn check_unchanged(&self) -> Result<(), Error> {
        if self.watch.has_changed() {
            Err(Error::FileChanged { path: self.path.clone() })
        } else {
            Ok(())
        }
    }

    pub(super) fn fault_in(&self, dataset: &str, reason: impl Display) -> Error {
        Error::in_file(&self.path, format!("dataset `{dataset}`: {reason}"))
    }
}
