//! Fetches the rows that some pairs need, a bounded amount at a time.

use std::collections::BTreeSet;

use crate::{Attention, Entries, Error, Rows, Shape};

/// Some pairs, with their cells' rows at hand.
///
/// A job is one gene of one pair. Jobs are numbered gene by gene, as one gene's pairs select mostly
/// the same table rows.
pub(crate) struct Batch<'a> {
    pub(crate) attention: &'a Attention,
    pub(crate) genes: &'a [usize],
    /// For each of `genes`, its place among the distinct ones.
    places: &'a [usize],
    pub(crate) cells: Vec<LoadedCell<'a>>,
    /// Source and target, as indices into `cells`.
    pub(crate) pairs: Vec<[usize; 2]>,
}

pub(crate) struct LoadedCell<'a> {
    pub(crate) row: usize,
    pub(crate) entries: Entries<'a>,
    has_all_genes: bool,
}

impl<'a> LoadedCell<'a> {
    fn new(row: usize, rows: Rows<'a>, shape: Shape, requested: usize) -> Result<Self, Error> {
        let (entries, has_all_genes) = match rows {
            Rows::All(entries) => (entries, true),
            Rows::Requested(entries) => (entries, false),
        };
        entries.expect_len(if has_all_genes { shape.genes } else { requested } * shape.stored)?;
        Ok(Self { row, entries, has_all_genes })
    }
}

impl Batch<'_> {
    pub(crate) fn pairs(&self) -> usize {
        self.pairs.len()
    }

    pub(crate) fn jobs(&self) -> usize {
        self.genes.len() * self.pairs()
    }

    /// Which of a cell's rows is that of `genes[gene]`.
    #[inline]
    pub(crate) fn row_number(&self, cell: &LoadedCell<'_>, gene: usize) -> usize {
        if cell.has_all_genes { self.genes[gene] } else { self.places[gene] }
    }
}

/// Calls `work` on consecutive runs of `pairs`. Pairs and `genes` are in range; genes ascend.
pub(crate) fn for_each_batch(
    attention: &Attention,
    mut pairs: &[[usize; 2]],
    genes: &[usize],
    mut work: impl FnMut(&Batch<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (source, shape) = (attention.source(), attention.shape());
    let (mut distinct, mut places) = (Vec::new(), Vec::with_capacity(genes.len()));
    for repeats in genes.chunk_by(|a, b| a == b) {
        places.resize(places.len() + repeats.len(), distinct.len());
        distinct.push(repeats[0]);
    }

    while !pairs.is_empty() && !genes.is_empty() {
        let (mut cells, most) = (BTreeSet::new(), source.cells_at_once(distinct.len()).max(2));
        let has_room = |pair: &&[usize; 2]| {
            let fits =
                cells.len() + pair.iter().filter(|cell| !cells.contains(*cell)).count() <= most;
            cells.extend(pair.iter().copied().filter(|_| fits));
            fits
        };
        let taken;
        (taken, pairs) = pairs.split_at(pairs.iter().take_while(has_room).count());
        let cells: Vec<usize> = cells.into_iter().collect();
        let index_of = |row| cells.partition_point(|&cell| cell < row);

        source.check_unchanged()?;
        let outcome = source.with_rows(&cells, &distinct, &mut |rows| {
            let load = |(&row, rows)| LoadedCell::new(row, rows, shape, distinct.len());
            let cells = cells.iter().zip(rows).map(load).collect::<Result<_, _>>()?;
            let pairs = taken.iter().map(|pair| pair.map(index_of)).collect();
            work(&Batch { attention, genes, places: &places, cells, pairs })
        });
        // A change explains any bad entry, so it is reported first.
        source.check_unchanged().and(outcome)?;
    }
    Ok(())
}
