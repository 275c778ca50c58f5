//! The rows of a file: mapped where they lie in a form that the kernel takes, else read by the library.

use half::f16;
use hdf5::types::{FloatSize, IntSize, TypeDescriptor};
use hdf5::{Dataset, H5Type};
use ndarray::Ix2;

use super::File;
use super::mapped::Mapped;
use crate::{Entries, Error, RowSource, Rows, Shape};

const VALUES: &str = "attn_values";
const COLUMNS: &str = "attn_indices";

pub(super) struct FileRows {
    file: File,
    shape: Shape,
    values: Dataset,
    columns: Dataset,
    /// Whether entries take the 16-bit form.
    is_narrow: bool,
    has_i16_columns: bool,
    mapped: Option<[Mapped; 2]>,
}

impl FileRows {
    pub(super) fn new(file: File) -> Result<Self, Error> {
        let (values, columns) = (file.dataset(VALUES, 3)?, file.dataset(COLUMNS, 3)?);
        let sizes = values.shape();
        if columns.shape() != sizes {
            return Err(file.fault_in(
                COLUMNS,
                format!("its shape is {:?}, but `{VALUES}` is {sizes:?}", columns.shape()),
            ));
        }
        let shape = Shape { cells: sizes[0], genes: sizes[1], stored: sizes[2] };
        let entries = shape.checked_entries().map_err(|error| file.fault_in(VALUES, error))?;

        let type_of = |name, dataset: &Dataset| {
            dataset
                .dtype()
                .and_then(|dtype| dtype.to_descriptor())
                .map_err(|error| file.fault_in(name, error))
        };
        let has_f16_values = match type_of(VALUES, &values)? {
            TypeDescriptor::Float(size) => size == FloatSize::U2,
            other => return Err(file.fault_in(VALUES, format!("it holds {other}, not floats"))),
        };
        let has_i16_columns = match type_of(COLUMNS, &columns)? {
            TypeDescriptor::Integer(size) => size == IntSize::U2,
            TypeDescriptor::Unsigned(_) => false,
            other => return Err(file.fault_in(COLUMNS, format!("it holds {other}, not integers"))),
        };
        // Past these sizes a column that is negative or too large would pass for a valid one.
        let is_narrow =
            has_f16_values && shape.genes < if has_i16_columns { 1 << 15 } else { 1 << 16 };

        let raw = file.watch.file();
        let mapped = if is_narrow {
            let columns = Mapped::new::<i16>(raw, &columns, entries)
                .or_else(|| Mapped::new::<u16>(raw, &columns, entries));
            Mapped::new::<f16>(raw, &values, entries).zip(columns)
        } else {
            let columns = Mapped::new::<i32>(raw, &columns, entries)
                .or_else(|| Mapped::new::<u32>(raw, &columns, entries));
            Mapped::new::<f32>(raw, &values, entries).zip(columns)
        };
        Ok(Self {
            file,
            shape,
            values,
            columns,
            is_narrow,
            has_i16_columns,
            mapped: mapped.map(Into::into),
        })
    }

    /// The rows of `genes` in one cell of a dataset, read as `T` and then converted.
    fn read<T: H5Type + Copy, U>(
        &self,
        (name, dataset): (&str, &Dataset),
        cell: usize,
        genes: &[usize],
        convert: impl Fn(T) -> U,
    ) -> Result<Vec<U>, Error> {
        let (first, last) = (genes[0], genes[genes.len() - 1]);
        let span = dataset.read_slice::<T, _, Ix2>((cell, first..last + 1, ..));
        let span = span.map_err(|error| {
            self.file.fault_in(name, format!("cannot read cell {cell}: {error}"))
        })?;
        let span = span.as_slice().expect("the library gives row-major arrays");
        let mut rows = Vec::with_capacity(genes.len() * self.shape.stored);
        for gene in genes {
            rows.extend(
                span[(gene - first) * self.shape.stored..][..self.shape.stored]
                    .iter()
                    .map(|&item| convert(item)),
            );
        }
        Ok(rows)
    }
}

impl RowSource for FileRows {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn rows(&self, cell: usize, genes: &[usize]) -> Result<Rows<'_>, Error> {
        if let Some([values, columns]) = &self.mapped {
            let range = || self.shape.entries_of(cell);
            return Ok(Rows::All(if self.is_narrow {
                Entries::F16 {
                    values: values.as_slice()[range()].into(),
                    columns: columns.as_slice()[range()].into(),
                }
            } else {
                Entries::F32 {
                    values: values.as_slice()[range()].into(),
                    columns: columns.as_slice()[range()].into(),
                }
            }));
        }
        let (values, columns) = ((VALUES, &self.values), (COLUMNS, &self.columns));
        Ok(Rows::Requested(if self.is_narrow {
            let columns = if self.has_i16_columns {
                self.read(columns, cell, genes, i16::cast_unsigned)?
            } else {
                self.read(columns, cell, genes, |column: i32| {
                    u16::try_from(column).unwrap_or(u16::MAX)
                })?
            };
            Entries::F16 {
                values: self.read(values, cell, genes, |value: f16| value)?.into(),
                columns: columns.into(),
            }
        } else {
            let columns = self.read(columns, cell, genes, i32::cast_unsigned)?;
            Entries::F32 {
                values: self.read(values, cell, genes, |value: f32| value)?.into(),
                columns: columns.into(),
            }
        }))
    }

    fn check_unchanged(&self) -> Result<(), Error> {
        self.file.check_unchanged()
    }
}
