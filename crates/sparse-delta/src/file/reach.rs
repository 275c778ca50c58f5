//! Finds cells whose writer stopped part of the way through, in the middle of a chunk or a dataset.
//!
//! The rows that it never reached are blank. That shows only where they would give numbers: where the
//! values have no columns, or are a fill value other than zero. Other blank rows are just like empty ones.

use super::element::Form;
use super::rows::FileRows;
use crate::{Error, f16};

/// A row with fewer values than this may be blank by chance, as one in column 0 is.
const VALUES_OF_FULL_ROW: usize = 4;

/// How far into one cell its contents go, in rows.
#[derive(Clone, Default)]
pub(super) struct Reach {
    /// For its values and for its columns: up to the last row that is not blank.
    pub(super) written_rows: [usize; 2],
    /// Up to the last row that is full, and so needs both.
    needed_rows: usize,
}

impl FileRows {
    /// Extends `reach` by the rows of one plane, from `first_gene` on. Rows come in order.
    pub(super) fn extend_reach(
        &self,
        reach: &mut Reach,
        plane: usize,
        first_gene: usize,
        bytes: &[u8],
    ) {
        let rows = bytes.chunks_exact(self.row_bytes());
        if let Some(last) = rows.clone().rposition(|row| !self.planes[plane].fill.is_all_of(row)) {
            reach.written_rows[plane] = first_gene + last + 1;
        }
        let is_values = plane == 0;
        if is_values
            && let Some(last) =
                rows.clone().rposition(|row| self.has_values(row, VALUES_OF_FULL_ROW))
        {
            reach.needed_rows = first_gene + last + 1;
        }
    }

    /// Fails if either plane of a cell ends before its last full row.
    pub(super) fn check_reach(&self, cell: usize, reach: &Reach) -> Result<(), Error> {
        for (plane, gene) in self.planes.iter().zip(reach.written_rows) {
            if gene < reach.needed_rows {
                let evidence = format!("from gene {gene} on, it holds only the fill value");
                return Err(self.never_written(plane, cell, &evidence));
            }
        }
        Ok(())
    }

    /// Fails if the rows `at_hand`, whose genes ascend, go past where the cell's writer stopped. The
    /// last one with a value tells, so the others are read only if that one is blank in a plane.
    pub(super) fn check_last_row<'a>(
        &self,
        cell: usize,
        mut at_hand: impl DoubleEndedIterator<Item = [&'a [u8]; 2]>,
    ) -> Result<(), Error> {
        let last = at_hand.rfind(|[values, _]| self.has_values(values, 1));
        if last.is_none_or(|row| self.is_written(row)) || self.with_whole_reach.has(cell) {
            return Ok(());
        }
        let mut reach = Reach::default();
        for genes in self.groups_of_genes() {
            for (number, plane) in self.planes.iter().enumerate() {
                let rows = self.gather(plane, &[cell], &genes)?;
                self.extend_reach(&mut reach, number, genes[0], &rows);
            }
        }
        self.check_reach(cell, &reach)?;
        self.with_whole_reach.add(cell);
        Ok(())
    }

    /// Whether at least `count` of a row's values are not zero.
    fn has_values(&self, row: &[u8], count: usize) -> bool {
        fn has<T: bytemuck::Pod + PartialEq>(row: &[u8], count: usize) -> bool {
            let values = bytemuck::cast_slice::<u8, T>(row).iter();
            values.filter(|&&value| value != T::zeroed()).take(count).count() == count
        }
        match self.planes[0].form {
            Form::F16 => has::<f16>(row, count),
            _ => has::<f32>(row, count),
        }
    }
}
