//! The CPU kernel: select each row's largest differences, then sum the table's rows by them.
//!
//! It is written once, over SIMD levels and over the two forms of entries.

mod lane;
mod project;
mod rank;
mod select;

use fearless_simd::{Level, Simd, dispatch};

use self::lane::Lane;
pub(crate) use self::project::Affine;
use self::select::{Fault, Row, Selector};
use crate::batch::Batch;
use crate::{Entries, Error, RawFeatures};

/// A difference that was kept.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Pick {
    column: u32,
    weight: f32,
}

/// The picks of a group of jobs.
struct Picks {
    /// `room` for each job.
    picks: Vec<Pick>,
    room: usize,
    counts: Vec<usize>,
}

/// What one thread reuses from job to job.
pub(crate) struct Workspace<'a> {
    features: &'a RawFeatures,
    picks: Picks,
    narrow: Option<Selector<u16>>,
    wide: Option<Selector<u32>>,
}

impl<'a> Workspace<'a> {
    pub(crate) fn new(features: &'a RawFeatures) -> Self {
        let room = features.top_k().min(2 * features.attention().shape().stored);
        Self {
            features,
            picks: Picks { picks: Vec::new(), room, counts: Vec::new() },
            narrow: None,
            wide: None,
        }
    }

    /// Writes the features of consecutive jobs, one to each of `outputs`.
    pub(crate) fn run(
        &mut self,
        batch: &Batch<'_>,
        first_job: usize,
        affine: &Affine,
        outputs: &mut [&mut [f32]],
    ) -> Result<(), Error> {
        let (level, group_len, picks) = (Level::new(), batch.group_len(), &mut self.picks);
        for (first_job, outputs) in
            (first_job..).step_by(group_len).zip(outputs.chunks_mut(group_len))
        {
            picks.counts.resize(outputs.len(), 0);
            picks.picks.resize(outputs.len() * picks.room, Pick::default());
            match batch.cells[0].entries {
                Entries::F16 { .. } => {
                    dispatch!(level, simd => select_group(simd, &mut self.narrow, batch, first_job, picks))
                }
                Entries::F32 { .. } => {
                    dispatch!(level, simd => select_group(simd, &mut self.wide, batch, first_job, picks))
                }
            }?;
            dispatch!(level, simd => project::project(simd, picks, self.features.table(), affine, outputs));
        }
        Ok(())
    }
}

#[inline(always)]
fn select_group<S: Simd, L: Lane>(
    simd: S,
    selector: &mut Option<Selector<L>>,
    batch: &Batch<'_>,
    first_job: usize,
    picks: &mut Picks,
) -> Result<(), Error> {
    let shape = batch.attention.shape();
    let selector = selector.get_or_insert_with(|| Selector::new(shape));
    let rows_of = |gene: usize, pair: usize| {
        let row_of = |side: usize| {
            let cell = &batch.cells[batch.pairs[pair][side]];
            let (values, columns) = L::lanes_of(&cell.entries)?;
            let start = batch.row_number(cell, gene) * shape.stored;
            Some(Row {
                values: &values[start..][..shape.stored],
                columns: &columns[start..][..shape.stored],
            })
        };
        row_of(0)
            .zip(row_of(1))
            .map(<[_; 2]>::from)
            .ok_or_else(|| Error::Source("its cells differ in form".into()))
    };

    let (mut gene, mut pair) = (first_job / batch.pairs(), first_job % batch.pairs());
    let mut rows = rows_of(gene, pair)?;
    for (count, picks) in picks.counts.iter_mut().zip(picks.picks.chunks_exact_mut(picks.room)) {
        let (next_gene, next_pair) =
            if pair + 1 < batch.pairs() { (gene, pair + 1) } else { (gene + 1, 0) };
        let upcoming =
            if next_gene < batch.genes.len() { rows_of(next_gene, next_pair)? } else { rows };
        *count = selector.select(simd, rows, upcoming, picks).map_err(
            |Fault { side, entry, in_column }| {
                let (cell, gene) = (
                    batch.attention.describe(batch.cells[batch.pairs[pair][side]].row),
                    batch.genes[gene],
                );
                if in_column {
                    Error::BadColumn { cell, gene, entry, genes: shape.genes }
                } else {
                    Error::BadValue { cell, gene, entry }
                }
            },
        )?;
        (gene, pair, rows) = (next_gene, next_pair, upcoming);
    }
    Ok(())
}
