//! Fetches the rows that some pairs need, a bounded amount at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::{Attention, Entries, Error, Rows};

/// A batch ends once the rows that it had to copy take this much.
const COPIED_BYTES: usize = 256 << 20;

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
    pairs: &[[usize; 2]],
    genes: &[usize],
    mut work: impl FnMut(&Batch<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let (source, shape) = (attention.source(), attention.shape());
    let (mut distinct, mut places) = (Vec::new(), Vec::with_capacity(genes.len()));
    for repeats in genes.chunk_by(|a, b| a == b) {
        places.resize(places.len() + repeats.len(), distinct.len());
        distinct.push(repeats[0]);
    }
    let load = |row| {
        let (entries, has_all_genes) = match source.rows(row, &distinct)? {
            Rows::All(entries) => (entries, true),
            Rows::Requested(entries) => (entries, false),
        };
        entries
            .expect_len(if has_all_genes { shape.genes } else { distinct.len() } * shape.stored)?;
        Ok::<_, Error>(LoadedCell { row, entries, has_all_genes })
    };

    let mut waiting = pairs.iter();
    while waiting.len() > 0 && !genes.is_empty() {
        source.check_unchanged()?;
        let mut batch =
            Batch { attention, genes, places: &places, cells: Vec::new(), pairs: Vec::new() };
        let (mut loaded, mut copied) = (HashMap::new(), 0);
        while copied < COPIED_BYTES
            && let Some(&(mut pair)) = waiting.next()
        {
            for cell in &mut pair {
                *cell = match loaded.entry(*cell) {
                    Entry::Occupied(index) => *index.get(),
                    Entry::Vacant(index) => {
                        let cell = load(*cell)?;
                        copied += cell.entries.owned_bytes();
                        batch.cells.push(cell);
                        *index.insert(batch.cells.len() - 1)
                    }
                };
            }
            batch.pairs.push(pair);
        }
        let outcome = work(&batch);
        // A change explains any bad entry, so it is reported first.
        source.check_unchanged().and(outcome)?;
    }
    Ok(())
}
