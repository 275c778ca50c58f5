use rayon::prelude::*;

use crate::{Bins, Error};

/// Rows of cells with a weight each: what a vocabulary is trained on.
///
/// Cells are given row after row in one slice. Each is in `0..bins`, or [`ABSENT`](crate::ABSENT).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Records {
    bins: Bins,
    cells: Vec<i32>,
    weights: Vec<u64>,
}

impl Records {
    /// The distinct rows of `cells` in sorted order, each weighted by how often it occurs.
    pub fn aggregate(bins: &Bins, cells: &[i32]) -> Result<Self, Error> {
        let (rows, dimensions) = (bins.check_rows(cells)?, bins.dimensions());
        let row = |index: usize| &cells[index * dimensions..][..dimensions];

        // The leading cells, packed into one integer, decide nearly every comparison.
        let (mut widths, mut used) = (Vec::new(), 0);
        for width in bins.counts().iter().map(|bins| bins.ilog2() + 1) {
            used += width;
            if used > u64::BITS {
                break;
            }
            widths.push(width);
        }
        let pack = |cells: &[i32]| {
            cells
                .iter()
                .zip(&widths)
                .fold(0u64, |key, (&cell, width)| key << width | (cell + 1) as u64)
        };
        let mut order: Vec<_> = (0..rows).map(|index| (pack(row(index)), index)).collect();
        let unpacked = |index| &row(index)[widths.len()..];
        let compare = |a: &(u64, usize), b: &(u64, usize)| {
            a.0.cmp(&b.0).then_with(|| unpacked(a.1).cmp(unpacked(b.1)))
        };
        order.par_sort_unstable_by(compare);

        let (mut distinct, mut weights) = (Vec::new(), Vec::new());
        for equal in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            distinct.extend_from_slice(row(equal[0].1));
            weights.push(equal.len() as u64);
        }
        Self::with_checked_cells(bins, distinct, weights)
    }

    /// Rows as they are given, with one weight each. Rows may repeat, and weigh nothing.
    pub fn weighted(bins: &Bins, cells: Vec<i32>, weights: Vec<u64>) -> Result<Self, Error> {
        let rows = bins.check_rows(&cells)?;
        if weights.len() != rows {
            return Err(Error::WeightCount { weights: weights.len(), rows });
        }
        Self::with_checked_cells(bins, cells, weights)
    }

    fn with_checked_cells(bins: &Bins, cells: Vec<i32>, weights: Vec<u64>) -> Result<Self, Error> {
        if u32::try_from(weights.len()).is_err() {
            return Err(Error::TooManyRows(weights.len()));
        }
        let total: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
        if total == 0 {
            return Err(Error::NoWeight);
        }
        if u64::try_from(total * bins.dimensions() as u128).is_err() {
            return Err(Error::WeightOverflow);
        }
        Ok(Self { bins: bins.clone(), cells, weights })
    }

    /// The bins of the rows' dimensions.
    pub fn bins(&self) -> &Bins {
        &self.bins
    }

    /// All cells, row after row.
    pub fn cells(&self) -> &[i32] {
        &self.cells
    }

    /// The weight of each row.
    pub fn weights(&self) -> &[u64] {
        &self.weights
    }

    /// Each row's cells.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[i32]> {
        self.cells.chunks_exact(self.bins.dimensions())
    }
}
