//! Where rows come from.

use std::borrow::Cow;

use half::f16;
use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use crate::Error;
use crate::error::{expect_len, without_panic};

/// The sizes of stored attention: for each cell and gene, a row of `stored` entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Shape {
    /// Cells, each with an attention matrix of genes by genes.
    pub cells: usize,
    /// Rows in that matrix, and columns.
    pub genes: usize,
    /// Entries kept of each row.
    pub stored: usize,
}

/// Rows of entries, one after another. An entry is a value and the column that it is in.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are the two halves of an entry")]
pub enum Entries<'a> {
    /// The compact and fastest form, for up to 65,536 genes.
    F16 { values: Cow<'a, [f16]>, columns: Cow<'a, [u16]> },
    /// The general form.
    F32 { values: Cow<'a, [f32]>, columns: Cow<'a, [u32]> },
}

impl Entries<'_> {
    pub(crate) fn expect_len(&self, entries: usize) -> Result<(), Error> {
        let (values, columns) = match self {
            Self::F16 { values, columns } => (values.len(), columns.len()),
            Self::F32 { values, columns } => (values.len(), columns.len()),
        };
        expect_len("values", entries, values)?;
        expect_len("columns", entries, columns)
    }

    /// Appends the values of some entries as bits of f32, and then their columns.
    pub(crate) fn widen(&self, entries: std::ops::Range<usize>, words: &mut Vec<u32>) {
        match self {
            Self::F16 { values, columns } => {
                let start = words.len();
                words.resize(start + entries.len(), 0);
                values[entries.clone()]
                    .convert_to_f32_slice(bytemuck::cast_slice_mut(&mut words[start..]));
                words.extend(columns[entries].iter().map(|&column| u32::from(column)));
            }
            Self::F32 { values, columns } => {
                words.extend_from_slice(bytemuck::cast_slice(&values[entries.clone()]));
                words.extend_from_slice(&columns[entries]);
            }
        }
    }

    /// All rows of one cell, where these are the entries of all cells.
    pub(crate) fn of_cell(&self, cell: usize, shape: Shape) -> Entries<'_> {
        let range = shape.entries_of(cell);
        match self {
            Self::F16 { values, columns } => Entries::F16 {
                values: values[range.clone()].into(),
                columns: columns[range].into(),
            },
            Self::F32 { values, columns } => Entries::F32 {
                values: values[range.clone()].into(),
                columns: columns[range].into(),
            },
        }
    }
}

impl Shape {
    pub(crate) fn entries_of(self, cell: usize) -> std::ops::Range<usize> {
        cell * self.genes * self.stored..(cell + 1) * self.genes * self.stored
    }

    /// Entries in all cells, if the shape is one that we can work with.
    pub(crate) fn checked_entries(self) -> Result<usize, Error> {
        let Self { cells, genes, stored } = self;
        let entries = cells.checked_mul(genes).and_then(|rows| rows.checked_mul(stored));
        let is_within_limit = cells.max(genes).max(stored) <= 1 << 24;
        entries.filter(|&entries| entries > 0 && is_within_limit).ok_or_else(|| {
            Error::BadShape(format!(
                "attention of {cells} cells x {genes} genes x {stored} entries is empty, \
                 or past the limit of 2^24 cells, genes and entries a row"
            ))
        })
    }
}

/// What a [`RowSource`] gives for one cell.
#[derive(Clone, Debug)]
pub enum Rows<'a> {
    /// A row for every gene, which suits a source that can lend them.
    All(Entries<'a>),
    /// A row for each gene that was asked for, in that order.
    Requested(Entries<'a>),
}

/// A store of sparse attention, for [`Attention::from_source`](crate::Attention::from_source).
///
/// It need not validate entries: every row is checked when it is used. A panic becomes an error.
pub trait RowSource: Send + Sync {
    /// The sizes, which must not change.
    fn shape(&self) -> Shape;

    /// The rows of `cell` for `genes`, which are in range, ascending and distinct. All cells must
    /// give the same form of [`Entries`]. It is called for several cells in parallel.
    fn rows(&self, cell: usize, genes: &[usize]) -> Result<Rows<'_>, Error>;

    /// Called before and after each batch. An error says that the data is no longer what was opened.
    fn check_unchanged(&self) -> Result<(), Error> {
        Ok(())
    }
}

pub(crate) type RowsUser<'a> = dyn FnMut(Vec<Rows<'_>>) -> Result<(), Error> + 'a;

/// What batches take rows from. It is asked for many cells at once, as a file's chunks span cells.
pub(crate) trait Source: Send + Sync {
    /// How many cells' rows of so many genes may be held.
    fn cells_at_once(&self, genes: usize) -> usize;

    /// Gives `user` each cell's rows. `cells` and `genes` are in range, ascending and distinct.
    fn with_rows(
        &self,
        cells: &[usize],
        genes: &[usize],
        user: &mut RowsUser<'_>,
    ) -> Result<(), Error>;

    fn check_unchanged(&self) -> Result<(), Error> {
        Ok(())
    }

    #[cfg(feature = "hdf5")]
    fn as_file(&self) -> Option<&crate::file::FileRows> {
        None
    }
}

/// A user's own [`RowSource`], which is held to its contract.
pub(crate) struct UsersSource<S> {
    source: S,
    pub(crate) shape: Shape,
}

fn source_panicked(message: String) -> Error {
    Error::Source(format!("it panicked: {message}").into())
}

impl<S: RowSource> UsersSource<S> {
    pub(crate) fn new(source: S) -> Result<Self, Error> {
        let shape = without_panic(source_panicked, || Ok(source.shape()))?;
        Ok(Self { source, shape })
    }
}

impl<S: RowSource> Source for UsersSource<S> {
    fn cells_at_once(&self, genes: usize) -> usize {
        const HELD_BYTES: usize = 256 << 20;
        HELD_BYTES / (genes * self.shape.stored * size_of::<(f32, u32)>())
    }

    fn with_rows(
        &self,
        cells: &[usize],
        genes: &[usize],
        user: &mut RowsUser<'_>,
    ) -> Result<(), Error> {
        let rows = |&cell| without_panic(source_panicked, || self.source.rows(cell, genes));
        user(cells.par_iter().map(rows).collect::<Result<_, _>>()?)
    }

    fn check_unchanged(&self) -> Result<(), Error> {
        without_panic(source_panicked, || {
            self.source.check_unchanged()?;
            let now = self.source.shape();
            if now != self.shape {
                let reason = format!("its shape has changed from {:?} to {now:?}", self.shape);
                return Err(Error::Source(reason.into()));
            }
            Ok(())
        })
    }
}

pub(crate) struct InMemory {
    pub(crate) shape: Shape,
    pub(crate) entries: Entries<'static>,
}

impl Source for InMemory {
    fn cells_at_once(&self, _: usize) -> usize {
        usize::MAX
    }

    fn with_rows(
        &self,
        cells: &[usize],
        _: &[usize],
        user: &mut RowsUser<'_>,
    ) -> Result<(), Error> {
        user(cells.iter().map(|&cell| Rows::All(self.entries.of_cell(cell, self.shape))).collect())
    }
}
