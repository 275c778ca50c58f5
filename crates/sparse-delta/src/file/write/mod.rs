//! New files, which appear whole or not at all.

mod attributes;
mod dense;
mod largest;
mod repack;

use std::path::{Path, PathBuf};

use hdf5::{Dataset, H5Type};
use ndarray::ArrayView3;
use tempfile::NamedTempFile;

pub use self::dense::{CacheWriter, ValueType};
pub use self::repack::repack;
use super::element::Form;
use super::{COLUMNS, VALUES};
use crate::{Error, Shape, f16};

/// Datasets of so many bytes start on a page.
pub(super) const ALIGNED_FROM: u64 = 1 << 16;
pub(super) const ALIGNMENT: u64 = 4096;

/// Dropping it deletes it.
struct Unfinished {
    /// Values, and columns.
    planes: [Dataset; 2],
    hdf5: hdf5::File,
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Unfinished {
    /// A file that grows by cells has a chunk for each; any other is contiguous. Both are used in place.
    fn create(path: &Path, shape: Shape, values: Form, grows: bool) -> Result<Self, Error> {
        if path.symlink_metadata().is_ok() {
            return Err(Error::in_file(
                path,
                "it exists already; delete it, or choose another name",
            ));
        }
        let create = || -> Result<_, Box<dyn std::error::Error>> {
            let temporary = crate::whole_file::partial_file(path)?;
            // A child process would inherit a lock, and keep readers from the finished file.
            let hdf5 = hdf5::File::with_options()
                .with_fapl(|access| access.alignment(ALIGNED_FROM, ALIGNMENT).file_locking(false))
                .create(temporary.path())?;
            let plane = |name, empty: hdf5::DatasetBuilderEmpty| match grows {
                true => empty
                    .chunk([1, shape.genes, shape.stored])
                    .shape((0.., shape.genes, shape.stored))
                    .create(name),
                false => empty.shape([shape.cells, shape.genes, shape.stored]).create(name),
            };
            let (values, columns) = match values {
                Form::F16 if shape.genes <= 1 << 15 => {
                    (hdf5.new_dataset::<f16>(), hdf5.new_dataset::<i16>())
                }
                Form::F16 => (hdf5.new_dataset::<f16>(), hdf5.new_dataset::<u16>()),
                _ => (hdf5.new_dataset::<f32>(), hdf5.new_dataset::<i32>()),
            };
            let planes = [plane(VALUES, values)?, plane(COLUMNS, columns)?];
            Ok(Self { planes, hdf5, temporary, path: path.into() })
        };
        create().map_err(|error| Error::in_file(path, format!("cannot write it: {error}")))
    }

    /// Writes whole rows of one plane, given in the kernel's form, from this cell and gene on.
    fn write(
        &self,
        plane: usize,
        first: [usize; 2],
        sizes: [usize; 3],
        bytes: &[u8],
    ) -> Result<(), Error> {
        fn write_as<T: H5Type + bytemuck::Pod>(
            dataset: &Dataset,
            [cell, gene]: [usize; 2],
            sizes: [usize; 3],
            bytes: &[u8],
        ) -> hdf5::Result<()> {
            let rows = ArrayView3::<T>::from_shape(sizes, bytemuck::cast_slice(bytes))?;
            dataset.write_slice(rows, (cell..cell + sizes[0], gene..gene + sizes[1], ..))
        }
        let dataset = &self.planes[plane];
        let written = dataset.dtype().and_then(|dtype| {
            let write = match () {
                _ if dtype.is::<f16>() => write_as::<f16>,
                _ if dtype.is::<i16>() => write_as::<i16>,
                _ if dtype.is::<u16>() => write_as::<u16>,
                _ if dtype.is::<f32>() => write_as::<f32>,
                _ => write_as::<i32>,
            };
            write(dataset, first, sizes, bytes)
        });
        written.map_err(|error| self.fault(error))
    }

    fn fault(&self, error: hdf5::Error) -> Error {
        Error::in_file(&self.path, format!("cannot write it: {error}"))
    }

    fn finish(self) -> Result<(), Error> {
        self.hdf5.flush().map_err(|error| self.fault(error))?;
        let Self { planes, hdf5, temporary, path } = self;
        drop(planes);
        let finish = || -> Result<_, Box<dyn std::error::Error>> {
            hdf5.close()?;
            temporary.as_file().sync_all()?;
            Ok(temporary.persist_noclobber(&path).map(drop)?)
        };
        finish().map_err(|error| Error::in_file(&path, format!("cannot write it: {error}")))
    }
}
