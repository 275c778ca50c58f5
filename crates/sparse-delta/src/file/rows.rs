//! The rows of a file: lent from blocks that are whole cells, or else gathered from any blocks.

use std::sync::Arc;

use hdf5::Datatype;
use hdf5::types::TypeDescriptor;
use rayon::prelude::*;

use super::block::Block;
use super::cache::Cache;
use super::element::{Element, Form};
use super::plane::Plane;
use super::written::Passed;
use super::{COLUMNS, File, VALUES, map};
use crate::source::{RowsUser, Source};
use crate::{Entries, Error, Rows, Shape};

pub(crate) struct FileRows {
    pub(super) file: File,
    pub(super) shape: Shape,
    /// Values, and columns.
    pub(super) planes: [Plane; 2],
    pub(super) mask: Option<Vec<bool>>,
    pub(super) with_all_chunks: Passed,
    pub(super) with_contents: Passed,
    pub(super) with_whole_reach: Passed,
    pub(super) cache: Cache,
    /// Bytes for the rows that are gathered at a time.
    pub(super) gathered_bytes: usize,
    /// Bytes for the blocks that are being decoded.
    scratch_bytes: usize,
}

impl FileRows {
    pub(super) fn new(file: &File, budget: usize) -> Result<Self, Error> {
        let (values, columns) = (file.dataset(VALUES, 3)?, file.dataset(COLUMNS, 3)?);
        let sizes = values.shape();
        if columns.shape() != sizes {
            let reason = format!("its shape is {:?}, but `{VALUES}` is {sizes:?}", columns.shape());
            return Err(file.fault_in(COLUMNS, reason));
        }
        let shape = Shape { cells: sizes[0], genes: sizes[1], stored: sizes[2] };
        shape.checked_entries().map_err(|error| file.fault_in(VALUES, error))?;

        let type_of = |name, dataset: &hdf5::Dataset| {
            dataset
                .dtype()
                .and_then(|dtype| dtype.to_descriptor())
                .map_err(|error| file.fault_in(name, error))
        };
        // Another float of that size, such as bfloat16, has numbers that f16 lacks.
        let is_f16 =
            |dtype: Datatype| dtype.size() == 2 && Element::new(&dtype, Form::F16, 0).is_some();
        let is_narrow = shape.genes < 1 << 16 && values.dtype().is_ok_and(is_f16);
        let forms = match type_of(VALUES, &values)? {
            TypeDescriptor::Float(_) if is_narrow => [Form::F16, Form::U16],
            TypeDescriptor::Float(_) => [Form::F32, Form::U32],
            other => return Err(file.fault_in(VALUES, format!("it holds {other}, not floats"))),
        };
        match type_of(COLUMNS, &columns)? {
            TypeDescriptor::Integer(_) | TypeDescriptor::Unsigned(_) => {}
            other => return Err(file.fault_in(COLUMNS, format!("it holds {other}, not integers"))),
        }
        let planes = [
            Plane::new(file, (VALUES, values), shape, forms[0], budget)?,
            Plane::new(file, (COLUMNS, columns), shape, forms[1], budget)?,
        ];
        let scratch_bytes = planes.iter().map(Plane::scratch_bytes).fold(budget / 8, usize::max);
        let others =
            scratch_bytes + budget / 8 + planes.iter().map(Plane::index_bytes).sum::<usize>();
        let cache = Cache::new(budget.saturating_sub(others));
        Ok(Self {
            file: file.clone(),
            shape,
            planes,
            mask: file.mask(shape.genes)?,
            with_all_chunks: Passed::none_of(shape.cells),
            with_contents: Passed::none_of(shape.cells),
            with_whole_reach: Passed::none_of(shape.cells),
            cache,
            gathered_bytes: budget / 8,
            scratch_bytes,
        })
    }

    pub(super) fn cache_stats(&self) -> cache_stats::BaseSnapshot {
        self.cache.stats()
    }

    /// Of a row's values in the kernel's form, and so of its columns.
    pub(super) fn row_bytes(&self) -> usize {
        self.shape.stored * self.planes[0].form.size()
    }

    /// How many cells the cache can hold in the form that is lent, if that is worth doing.
    fn cells_lent_at_once(&self) -> Option<usize> {
        let cells = self.cache.capacity / self.planes.iter().map(Plane::block_bytes).sum::<usize>();
        (cells >= 2 && self.planes.iter().all(Plane::can_lend) && map::is_guarded())
            .then_some(cells)
    }

    /// `work` on each task with the next one, on as many threads as there is scratch memory for.
    pub(super) fn in_parallel<T: Send>(
        &self,
        plane: &Plane,
        tasks: &mut [T],
        work: impl Fn(&mut T, Option<&T>) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let threads = (self.scratch_bytes / plane.scratch_bytes().max(1))
            .min(8 * rayon::current_num_threads());
        tasks.par_chunks_mut(tasks.len().div_ceil(threads.max(1)).max(1)).try_for_each(
            |mut tasks| {
                while let Some(task) = tasks.split_off_first_mut() {
                    work(task, tasks.first())?;
                }
                Ok(())
            },
        )
    }

    /// Each cell's block, with the rows of `genes` on their way from the disk.
    fn lend(
        &self,
        plane: &Plane,
        cells: &[usize],
        genes: &[usize],
    ) -> Result<Vec<Arc<Block>>, Error> {
        let (per_block, Shape { genes: all_genes, stored, .. }) = (plane.block[0], self.shape);
        let groups = cells.chunk_by(|a, b| a / per_block == b / per_block);
        let mut groups: Vec<_> = groups
            .map(|cells| (cells, self.cache.get((plane.name, cells[0] / per_block))))
            .collect();
        let mut unready: Vec<_> = groups
            .iter_mut()
            .filter(|(_, block)| block.as_deref().is_none_or(Block::may_be_cold))
            .collect();
        self.in_parallel(plane, &mut unready, |(cells, block), next| {
            if let Some((cells, None)) = next {
                plane.read_ahead(&self.file, [cells[0] / per_block, 0, 0]);
            }
            let number = cells[0] / per_block;
            if block.is_none() {
                *block = Some(
                    self.cache
                        .insert((plane.name, number), plane.load(&self.file, [number, 0, 0])?),
                );
            }
            let rows = cells
                .iter()
                .flat_map(|cell| genes.iter().map(move |gene| cell % per_block * all_genes + gene));
            block.iter().for_each(|block| {
                block.read_ahead(
                    self.file.watch.file(),
                    rows.clone().map(|row| row * stored..(row + 1) * stored),
                )
            });
            Ok(())
        })?;
        Ok(groups
            .into_iter()
            .flat_map(|(cells, block)| std::iter::repeat_n(block, cells.len()))
            .flatten()
            .collect())
    }

    /// One cell's entries from the bytes of its values and columns, unless it was never written.
    /// `wanted` are the rows among them that will be used.
    fn entries<'a>(
        &self,
        cell: usize,
        [values, columns]: [&'a [u8]; 2],
        wanted: impl DoubleEndedIterator<Item = usize> + Clone,
    ) -> Result<Entries<'a>, Error> {
        let len = self.row_bytes();
        let rows = wanted.map(|row| [values, columns].map(|bytes| &bytes[row * len..][..len]));
        self.check_contents(cell, rows.clone())?;
        self.check_last_row(cell, rows)?;
        use bytemuck::cast_slice as cast;
        Ok(match self.planes[0].form {
            Form::F16 => {
                Entries::F16 { values: cast(values).into(), columns: cast(columns).into() }
            }
            _ => Entries::F32 { values: cast(values).into(), columns: cast(columns).into() },
        })
    }
}

impl Source for FileRows {
    fn cells_at_once(&self, genes: usize) -> usize {
        let cell_bytes = 2 * genes * self.row_bytes();
        self.cells_lent_at_once().unwrap_or(self.gathered_bytes / cell_bytes)
    }

    fn with_rows(
        &self,
        cells: &[usize],
        genes: &[usize],
        user: &mut RowsUser<'_>,
    ) -> Result<(), Error> {
        for &cell in cells {
            self.check_chunks(cell, genes)?;
        }
        let [values, columns] = &self.planes;
        let mut rows = Vec::with_capacity(cells.len());
        if self.cells_lent_at_once().is_some() {
            let blocks = [self.lend(values, cells, genes)?, self.lend(columns, cells, genes)?];
            let len = self.shape.genes * self.row_bytes();
            for (index, &cell) in cells.iter().enumerate() {
                let bytes = std::array::from_fn(|side| {
                    let in_block = cell % self.planes[side].block[0];
                    &blocks[side][index].bytes()[in_block * len..][..len]
                });
                rows.push(Rows::All(self.entries(cell, bytes, genes.iter().copied())?));
            }
            return user(rows);
        }
        let gathered = [self.gather(values, cells, genes)?, self.gather(columns, cells, genes)?];
        let len = genes.len() * self.row_bytes();
        for (index, &cell) in cells.iter().enumerate() {
            let bytes = gathered.each_ref().map(|bytes| &bytes[index * len..][..len]);
            rows.push(Rows::Requested(self.entries(cell, bytes, 0..genes.len())?));
        }
        user(rows)
    }

    fn check_unchanged(&self) -> Result<(), Error> {
        self.file.check_unchanged()
    }

    fn as_file(&self) -> Option<&FileRows> {
        Some(self)
    }
}
