use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use burn::tensor::Tensor;
use hdf5::types::VarLenUnicode;

use super::Unfinished;
use super::largest::columns_of_largest;
use crate::error::expect_len;
use crate::file::element::Form;
use crate::table::with_numbers;
use crate::{Error, Shape, Table, f16};

/// How a new file stores its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// Half the size and faster, to three digits. For fewer than 65,536 genes.
    F16,
    /// The values as they are.
    F32,
}

/// Builds a file from dense attention, a cell at a time. The file appears at [`Self::finish`].
pub struct CacheWriter {
    file: Unfinished,
    genes: usize,
    stored: usize,
    value_type: ValueType,
    /// Each one's row.
    names: HashMap<VarLenUnicode, usize>,
}

impl CacheWriter {
    /// A writer that keeps the `stored` largest entries of each row. `path` must not exist.
    pub fn create(
        path: impl AsRef<Path>,
        genes: usize,
        stored: usize,
        value_type: ValueType,
    ) -> Result<Self, Error> {
        let shape = Shape { cells: 1, genes, stored };
        shape.checked_entries()?;
        if stored > genes || value_type == ValueType::F16 && genes >= 1 << 16 {
            return Err(Error::BadShape(format!(
                "cannot keep {stored} of {genes} genes in {value_type:?}"
            )));
        }
        let form = if value_type == ValueType::F16 { Form::F16 } else { Form::F32 };
        let file = Unfinished::create(path.as_ref(), shape, form, true)?;
        Ok(Self { file, genes, stored, value_type, names: HashMap::new() })
    }

    /// Adds a cell from its `[genes, genes]` attention. Entries go by magnitude, and among equals the
    /// lower column first. A cell that is refused changes nothing.
    pub fn push(&mut self, name: &str, attention: &Tensor<2>) -> Result<(), Error> {
        let (genes, stored, row) = (self.genes, self.stored, self.names.len());
        let stored_name = name.parse().ok().filter(|name| !self.names.contains_key(name));
        let stored_name = stored_name.ok_or_else(|| {
            Error::BadSetting(format!("the cell name {name:?} is taken, or holds a NUL"))
        })?;
        attention
            .dims()
            .into_iter()
            .try_for_each(|len| expect_len("genes along each axis", genes, len))?;
        let planes = with_numbers(attention, |dense| self.entries(name, dense))?;

        self.resize(row + 1)?;
        let write =
            |plane, bytes: &[u8]| self.file.write(plane, [row, 0], [1, genes, stored], bytes);
        for (plane, wide) in planes.iter().enumerate() {
            if self.value_type == ValueType::F32 {
                write(plane, bytemuck::cast_slice(wide))?;
            } else {
                let narrow = |&bits| {
                    if plane == 0 {
                        f16::from_f32(f32::from_bits(bits)).to_bits()
                    } else {
                        bits as u16
                    }
                };
                write(plane, bytemuck::cast_slice(&wide.iter().map(narrow).collect::<Vec<_>>()))?;
            }
        }
        self.names.insert(stored_name, row);
        Ok(())
    }

    /// The bits of the values to keep, and their columns.
    fn entries(&self, name: &str, dense: &[f32]) -> Result<[Vec<u32>; 2], Error> {
        let Self { genes, stored, value_type, .. } = *self;
        let limit = if value_type == ValueType::F16 { f16::MAX.to_f32() } else { f32::MAX };
        let columns = columns_of_largest(dense, genes, stored);
        let mut values = Vec::with_capacity(columns.len());
        for (gene, (row, columns)) in dense.chunks(genes).zip(columns.chunks(stored)).enumerate() {
            let (column, value) = (columns[0], row[columns[0] as usize]);
            if value.is_nan() || value.abs() > limit {
                return Err(Error::BadSetting(format!(
                    "cell {name:?}, gene {gene}, column {column}: {value} is not finite in {value_type:?}"
                )));
            }
            values.extend(columns.iter().map(|&column| row[column as usize].to_bits()));
        }
        Ok([values, columns])
    }

    /// Stores `valid_gene_mask`, once.
    pub fn set_valid_genes(&mut self, mask: &[bool]) -> Result<(), Error> {
        expect_len("flags in the valid-gene mask", self.genes, mask.len())?;
        self.add("valid_gene_mask", &[self.genes], mask)
    }

    /// Stores `pca_basis`, once.
    pub fn set_pca_basis(&mut self, table: &Table) -> Result<(), Error> {
        expect_len("table rows, one for each gene", self.genes, table.genes())?;
        self.add("pca_basis", &[self.genes, table.width()], &table.to_vec())
    }

    /// Syncs the file and gives it its name. A writer that is dropped instead leaves nothing.
    pub fn finish(self) -> Result<(), Error> {
        if self.names.is_empty() {
            return Err(Error::BadSetting("a cache needs a cell".into()));
        }
        // A push that failed may have left a cell with no name.
        self.resize(self.names.len())?;
        let mut names: Vec<_> = self.names.keys().cloned().collect();
        names.sort_by_cached_key(|name| self.names[name]);
        self.add("cell_names", &[names.len()], &names)?;
        self.file.finish()
    }

    fn resize(&self, cells: usize) -> Result<(), Error> {
        let resized = self
            .file
            .planes
            .iter()
            .try_for_each(|plane| plane.resize((cells, self.genes, self.stored)));
        resized.map_err(|error| self.file.fault(error))
    }

    fn add<T: hdf5::H5Type>(&self, name: &str, shape: &[usize], items: &[T]) -> Result<(), Error> {
        if self.file.hdf5.link_exists(name) {
            return Err(Error::BadSetting(format!("`{name}` is set already")));
        }
        let dataset = self.file.hdf5.new_dataset::<T>().shape(shape).create(name);
        dataset.and_then(|dataset| dataset.write_raw(items)).map_err(|error| self.file.fault(error))
    }
}

impl fmt::Debug for CacheWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CacheWriter")
            .field("path", &self.file.path)
            .field("cells", &self.names.len())
            .finish_non_exhaustive()
    }
}
