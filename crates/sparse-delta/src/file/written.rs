//! Tells cells that were written from those that a writer never reached.
//!
//! Where a chunk is missing, HDF5 says so. But a cell may share its chunk or its dataset with written
//! ones, and then it only reads as blank: as the fill value, or as zeros.

use std::sync::atomic::{AtomicBool, Ordering};

use kindling_tensor::Buffer;

use super::disk;
use super::plane::{Places, Plane};
use super::rows::FileRows;
use super::write::{ALIGNED_FROM, ALIGNMENT};
use crate::Error;
use crate::attention::describe_cell;

/// HDF5's signature, and the version of the superblock that we write.
const OUR_START: &[u8] = b"\x89HDF\r\n\x1a\n\x02";

/// The cells that have passed a check, by row.
pub(super) struct Passed(Box<[AtomicBool]>);

impl Passed {
    pub(super) fn none_of(cells: usize) -> Self {
        Self((0..cells).map(|_| AtomicBool::new(false)).collect())
    }

    pub(super) fn has(&self, cell: usize) -> bool {
        self.0[cell].load(Ordering::Relaxed)
    }

    pub(super) fn add(&self, cell: usize) {
        self.0[cell].store(true, Ordering::Relaxed);
    }
}

/// What the rows of one cell hold.
#[derive(Default)]
struct Survey {
    has_values: bool,
    has_columns: bool,
    has_row_of_several_values: bool,
    first_columns: Vec<u8>,
    has_other_columns: bool,
}

impl Survey {
    fn add_row(&mut self, planes: &[Plane; 2], values: &[u8], columns: &[u8]) {
        let [value_plane, column_plane] = planes;
        let value_count = value_plane.fill.others(values).take(2).count();
        self.has_values |= value_count > 0;
        self.has_row_of_several_values |= value_count > 1;
        self.has_columns |= !column_plane.fill.is_all_of(columns);
        if self.first_columns.is_empty() {
            self.first_columns = columns.into();
        }
        self.has_other_columns |= self.first_columns != columns;
    }
}

impl FileRows {
    /// Fails if a row lacks a chunk, unless the writer could only have left it out for being empty.
    pub(super) fn check_chunks(&self, cell: usize, genes: &[usize]) -> Result<(), Error> {
        if self.with_all_chunks.has(cell) {
            return Ok(());
        }
        if self.planes.iter().all(|plane| plane.has_all_chunks(cell)) {
            self.with_all_chunks.add(cell);
            return Ok(());
        }
        if let Some(plane) = self.planes.iter().find(|plane| !plane.has_any_chunk(cell)) {
            return Err(self.never_written(plane, cell, "the file has no data for it"));
        }
        for &gene in genes {
            if let Some(plane) = self.plane_that_lacks(cell, gene) {
                let evidence = format!("the file lacks all or part of its row for gene {gene}");
                return Err(self.never_written(plane, cell, &evidence));
            }
        }
        Ok(())
    }

    /// With a fill value of zero, a writer may leave out a masked gene, and the padding that ends a row.
    fn plane_that_lacks(&self, cell: usize, gene: usize) -> Option<&Plane> {
        let [values, columns] = &self.planes;
        let Some(value_count) = values.leading_entries(cell, gene) else { return Some(values) };
        let column_count = columns.leading_entries(cell, gene);
        let is_masked = self.mask.as_ref().is_some_and(|mask| !mask[gene]);
        if value_count < self.shape.stored && !values.fill.is_defined_as_zero() {
            Some(values)
        } else if value_count == 0 {
            (!is_masked).then_some(values)
        } else if column_count == Some(value_count) {
            None
        } else if column_count > Some(value_count) {
            Some(values)
        } else {
            Some(columns)
        }
    }

    /// Fails if the cell is blank. `at_hand` are the values and columns of some of its rows, and the
    /// others are read only if those are all blank.
    pub(super) fn check_contents<'a>(
        &self,
        cell: usize,
        mut at_hand: impl Iterator<Item = [&'a [u8]; 2]>,
    ) -> Result<(), Error> {
        if self.with_contents.has(cell) {
            return Ok(());
        }
        if !at_hand.any(|row| self.is_written(row))
            && !self.is_a_repack()
            && let Some(plane) = self.blank_plane(cell)?
        {
            let evidence = "it holds only the fill value; if it is meant to be empty, give it values of 0 and columns of -1";
            return Err(self.never_written(plane, cell, evidence));
        }
        self.with_contents.add(cell);
        Ok(())
    }

    /// Whether the file is laid out as only `repack` does it: in HDF5 1.8's format, which h5py does not
    /// choose, with both datasets contiguous and aligned. A repack is whole, but one of version 0.1
    /// leaves an empty cell blank.
    fn is_a_repack(&self) -> bool {
        let is_aligned = |plane: &Plane| {
            matches!(plane.places, Places::Contiguous(offset) if offset % ALIGNMENT == 0)
                && plane.dataset.storage_size() >= ALIGNED_FROM
        };
        let starts_as_ours = |start: Buffer| *start == *OUR_START;
        self.planes.iter().all(is_aligned)
            && disk::read(self.file.watch.file(), 0, OUR_START.len()).is_ok_and(starts_as_ours)
    }

    /// Whether neither the values nor the columns of a row are blank.
    pub(super) fn is_written(&self, row: [&[u8]; 2]) -> bool {
        self.planes.iter().zip(row).all(|(plane, bytes)| !plane.fill.is_all_of(bytes))
    }

    /// All genes in order, as many at a time as there is memory for beside a lookup's rows.
    pub(super) fn groups_of_genes(&self) -> impl Iterator<Item = Vec<usize>> {
        let genes = self.shape.genes;
        let at_a_time = (self.gathered_bytes / (4 * self.row_bytes())).max(1);
        (0..genes).step_by(at_a_time).map(move |first| (first..genes).take(at_a_time).collect())
    }

    fn blank_plane(&self, cell: usize) -> Result<Option<&Plane>, Error> {
        let [values, columns] = &self.planes;
        let survey = self.survey(cell)?;
        if survey.has_values {
            // A single value may well be in column 0.
            let lacks_columns = !survey.has_columns && survey.has_row_of_several_values;
            return Ok(lacks_columns.then_some(columns));
        }
        // A writer pads each empty row alike, such as with column -1, or columns 0, 1, 2 and so on.
        let is_padding = values.fill.is_zero() && survey.has_columns && !survey.has_other_columns;
        Ok((!is_padding && !values.has_own_chunks(cell)).then_some(values))
    }

    fn survey(&self, cell: usize) -> Result<Survey, Error> {
        let [values, columns] = &self.planes;
        let row_bytes = self.row_bytes();
        let mut survey = Survey::default();
        for genes in self.groups_of_genes() {
            let of_values = self.gather(values, &[cell], &genes)?;
            let of_columns = self.gather(columns, &[cell], &genes)?;
            for (values, columns) in of_values.chunks(row_bytes).zip(of_columns.chunks(row_bytes)) {
                survey.add_row(&self.planes, values, columns);
                if survey.has_values && survey.has_columns {
                    return Ok(survey);
                }
            }
        }
        Ok(survey)
    }

    pub(super) fn never_written(&self, plane: &Plane, cell: usize, evidence: &str) -> Error {
        let names = self.file.names(self.shape.cells).unwrap_or_default();
        let cell = describe_cell(&names, cell);
        self.file.fault_in(plane.name, format!("cell {cell} was never written: {evidence}"))
    }
}
