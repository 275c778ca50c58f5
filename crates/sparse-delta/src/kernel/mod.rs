//! The CPU kernel: select each row's largest differences, then sum the table's rows by them.
//!
//! It is written once, over SIMD levels and over the two forms of entries.

mod lane;
mod project;
mod rank;
mod select;
#[cfg(feature = "train")]
mod spread;

use fearless_simd::{Level, Simd, dispatch};

use self::lane::Lane;
pub(crate) use self::project::Affine;
use self::select::{Fault, Row, Selector};
#[cfg(feature = "train")]
pub(crate) use self::spread::spread_rows;
use crate::attention::describe_cell;
use crate::batch::Batch;
use crate::table::TILE;
use crate::{Entries, Error, RawFeatures};

/// A difference that was kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Pick {
    /// The gene that is attended to, and so the table's row.
    pub column: u32,
    /// The target's attention there, less the source's.
    pub weight: f32,
}

/// The picks of a group of jobs.
struct Picks {
    /// `room` for each job.
    picks: Vec<Pick>,
    room: usize,
    counts: Vec<usize>,
}

impl Picks {
    fn by_job(&self) -> impl Iterator<Item = &[Pick]> + Clone {
        self.picks.chunks_exact(self.room).zip(&self.counts).map(|(picks, &count)| &picks[..count])
    }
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
        self.pick(batch, first_job, outputs.len())?;
        let (jobs, table) = (self.picks.by_job(), self.features.table());
        dispatch!(Level::new(), simd => project::project(simd, jobs, table, affine, outputs));
        Ok(())
    }

    /// Writes the picks of consecutive jobs, one job's to the start of each of `outputs`.
    pub(crate) fn select(
        &mut self,
        batch: &Batch<'_>,
        first_job: usize,
        outputs: &mut [&mut [Pick]],
    ) -> Result<(), Error> {
        self.pick(batch, first_job, outputs.len())?;
        self.picks
            .by_job()
            .zip(outputs)
            .for_each(|(picks, output)| output[..picks.len()].copy_from_slice(picks));
        Ok(())
    }

    fn pick(&mut self, batch: &Batch<'_>, first_job: usize, jobs: usize) -> Result<(), Error> {
        let (level, picks) = (Level::new(), &mut self.picks);
        picks.counts.resize(jobs, 0);
        picks.picks.resize(jobs * picks.room, Pick::default());
        match batch.cells[0].entries {
            Entries::F16 { .. } => {
                dispatch!(level, simd => select_all(simd, &mut self.narrow, batch, first_job, picks))
            }
            Entries::F32 { .. } => {
                dispatch!(level, simd => select_all(simd, &mut self.wide, batch, first_job, picks))
            }
        }
    }
}

/// Fills each row of `output` with the sum of its picks' rows of `table`, on all threads.
#[cfg(feature = "train")]
pub(crate) fn project_rows<'a>(
    picks_of: impl Fn(usize) -> &'a [Pick] + Sync,
    table: &crate::Table,
    affine: &Affine,
    output: &mut [f32],
) {
    use rayon::prelude::*;
    let mut outputs: Vec<_> = output.chunks_exact_mut(table.width()).collect();
    let task_len = outputs.len().div_ceil(2 * rayon::current_num_threads());
    outputs.par_chunks_mut(task_len).enumerate().for_each(|(task, outputs)| {
        let jobs = (task * task_len..).take(outputs.len()).map(&picks_of);
        dispatch!(Level::new(), simd => project::project(simd, jobs, table, affine, outputs));
    });
}

/// How many of so many jobs to give a [`Workspace`] at a time.
///
/// All of them use one tile of the table before any uses the next. The more they are, the less often
/// a wide table is fetched from memory, where the stream of rows and features has pushed it.
pub(crate) fn task_len(features: &RawFeatures, jobs: usize) -> usize {
    let most_picks = if features.table().width() > TILE { 768 << 10 } else { 32 << 10 };
    jobs.div_ceil(2 * rayon::current_num_threads()).min(most_picks / features.top_k()).max(32)
}

#[inline(always)]
fn select_all<S: Simd, L: Lane>(
    simd: S,
    selector: &mut Option<Selector<L>>,
    batch: &Batch<'_>,
    first_job: usize,
    picks: &mut Picks,
) -> Result<(), Error> {
    let shape = batch.attention.shape();
    let selector = selector.get_or_insert_with(|| Selector::new(shape));
    let mut job = Job { gene: first_job / batch.pairs(), pair: first_job % batch.pairs() };
    let mut rows = job.rows(batch)?;
    for (count, picks) in picks.counts.iter_mut().zip(picks.picks.chunks_exact_mut(picks.room)) {
        let next = job.next(batch);
        let upcoming = next.rows(batch)?;
        *count = selector
            .select(simd, rows, upcoming, picks)
            .map_err(|fault| job.explain(batch, fault))?;
        (job, rows) = (next, upcoming);
    }
    Ok(())
}

/// Indices into a batch's genes and pairs.
#[derive(Clone, Copy)]
struct Job {
    gene: usize,
    pair: usize,
}

impl Job {
    /// The job after this one; after the last, one that is done already.
    #[inline(always)]
    fn next(self, batch: &Batch<'_>) -> Self {
        if self.pair + 1 < batch.pairs() {
            Self { pair: self.pair + 1, ..self }
        } else {
            Self { gene: (self.gene + 1).min(batch.genes.len() - 1), pair: 0 }
        }
    }

    /// The source's row and the target's.
    #[inline(always)]
    fn rows<'a, L: Lane>(self, batch: &'a Batch<'_>) -> Result<[Row<'a, L>; 2], Error> {
        let (mut rows, stored) =
            ([Row { values: &[], columns: &[] }; 2], batch.attention.shape().stored);
        for (row, cell) in rows.iter_mut().zip(batch.pairs[self.pair]) {
            let cell = &batch.cells[cell];
            let Some((values, columns)) = L::lanes_of(&cell.entries) else {
                return Err(Error::Source("its cells differ in the form of their entries".into()));
            };
            let start = batch.row_number(cell, self.gene) * stored;
            *row = Row { values: &values[start..][..stored], columns: &columns[start..][..stored] };
        }
        Ok(rows)
    }

    fn explain(self, batch: &Batch<'_>, Fault { side, entry, in_column }: Fault) -> Error {
        let row = batch.cells[batch.pairs[self.pair][side]].row;
        let cell = describe_cell(batch.attention.cell_names(), row);
        let (gene, genes) = (batch.genes[self.gene], batch.attention.shape().genes);
        if in_column {
            Error::BadColumn { cell, gene, entry, genes }
        } else {
            Error::BadValue { cell, gene, entry }
        }
    }
}
