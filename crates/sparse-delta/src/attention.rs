use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::error::{expect_len, without_panic};
use crate::source::{InMemory, Source, UsersSource};
use crate::{Entries, Error, RowSource, Shape};

/// Stored sparse attention, with its cells' names and its valid genes. Clones share the data.
#[derive(Clone)]
pub struct Attention {
    source: Arc<dyn Source>,
    shape: Shape,
    names: Arc<Names>,
    valid_genes: Option<Arc<[bool]>>,
}

#[derive(Default)]
struct Names {
    by_row: Vec<String>,
    rows: HashMap<String, Named>,
}

#[derive(Clone, Copy)]
struct Named {
    first_row: usize,
    last_row: usize,
}

impl Attention {
    /// Attention in memory: `entries` holds `[cells, genes, stored]` in row-major order.
    pub fn from_arrays(shape: Shape, entries: Entries<'static>) -> Result<Self, Error> {
        entries.expect_len(shape.checked_entries()?)?;
        Self::new(shape, InMemory { shape, entries })
    }

    /// Attention in a store of your own.
    pub fn from_source(source: impl RowSource + 'static) -> Result<Self, Error> {
        let source = UsersSource::new(source)?;
        Self::new(source.shape, source)
    }

    pub(crate) fn new(shape: Shape, source: impl Source + 'static) -> Result<Self, Error> {
        shape.checked_entries()?;
        Ok(Self { source: Arc::new(source), shape, names: Arc::default(), valid_genes: None })
    }

    /// Names the cells, by row. A name may repeat, but cannot then be looked up.
    pub fn with_cell_names(
        self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self, Error> {
        let by_row: Vec<String> = names.into_iter().map(Into::into).collect();
        expect_len("cell names", self.shape.cells, by_row.len())?;
        let mut rows = HashMap::with_capacity(by_row.len());
        for (row, name) in by_row.iter().enumerate() {
            rows.entry(name.clone()).or_insert(Named { first_row: row, last_row: row }).last_row =
                row;
        }
        Ok(Self { names: Arc::new(Names { by_row, rows }), ..self })
    }

    /// Says which genes the statistics may sample. Lookups take any gene.
    pub fn with_valid_genes(self, mask: Vec<bool>) -> Result<Self, Error> {
        expect_len("flags in the valid-gene mask", self.shape.genes, mask.len())?;
        Ok(Self { valid_genes: Some(mask.into()), ..self })
    }

    /// The numbers of cells, genes and entries a row.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The cells' names by row; empty if they have none.
    pub fn cell_names(&self) -> &[String] {
        &self.names.by_row
    }

    /// The genes that the mask admits, or all if there is none.
    pub fn valid_genes(&self) -> Vec<usize> {
        (0..self.shape.genes)
            .filter(|&gene| self.valid_genes.as_ref().is_none_or(|mask| mask[gene]))
            .collect()
    }

    pub(crate) fn source(&self) -> &dyn Source {
        &*self.source
    }

    /// A user's own [`Cell`] may give any number, or panic.
    pub(crate) fn row_of(&self, cell: &impl Cell) -> Result<usize, Error> {
        let panicked = |message| Error::BadSetting(format!("a `Cell` panicked: {message}"));
        without_panic(panicked, || cell.row_in(self))?.row_in(self)
    }

    pub(crate) fn rows_of(
        &self,
        pairs: &[(impl Cell, impl Cell)],
    ) -> Result<Vec<[usize; 2]>, Error> {
        pairs
            .iter()
            .map(|(source, target)| Ok([self.row_of(source)?, self.row_of(target)?]))
            .collect()
    }

    /// The last row of each distinct name, in the order that the names first appear.
    pub(crate) fn distinct_cells(&self) -> Vec<usize> {
        let first_of_its_name = |row| match self.names.by_row.get(row) {
            Some(name) => Some(self.names.rows[name])
                .filter(|named| named.first_row == row)
                .map(|named| named.last_row),
            None => Some(row),
        };
        (0..self.shape.cells).filter_map(first_of_its_name).collect()
    }
}

/// How an error refers to a cell.
pub(crate) fn describe_cell(names: &[String], row: usize) -> String {
    names.get(row).map_or_else(|| row.to_string(), |name| format!("{name:?} (row {row})"))
}

impl fmt::Debug for Attention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Attention").field("shape", &self.shape).finish_non_exhaustive()
    }
}

/// A way to say which cell: its row as a `usize`, or its name.
pub trait Cell {
    /// The cell's row in `attention`.
    fn row_in(&self, attention: &Attention) -> Result<usize, Error>;
}

impl Cell for usize {
    fn row_in(&self, attention: &Attention) -> Result<usize, Error> {
        let cells = attention.shape.cells;
        if *self < cells { Ok(*self) } else { Err(Error::NoSuchRow { row: *self, cells }) }
    }
}

impl Cell for str {
    fn row_in(&self, attention: &Attention) -> Result<usize, Error> {
        match attention.names.rows.get(self) {
            Some(named) if named.first_row == named.last_row => Ok(named.last_row),
            Some(_) => Err(Error::AmbiguousCell(self.into())),
            None => Err(Error::UnknownCell(self.into())),
        }
    }
}

impl Cell for String {
    fn row_in(&self, attention: &Attention) -> Result<usize, Error> {
        self.as_str().row_in(attention)
    }
}

impl<C: Cell + ?Sized> Cell for &C {
    fn row_in(&self, attention: &Attention) -> Result<usize, Error> {
        (**self).row_in(attention)
    }
}
