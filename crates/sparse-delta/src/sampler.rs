//! Which pairs and genes each step of training takes.

use std::ops::Range;
use std::sync::Arc;

use rand_mt::Mt;

use crate::statistics::up_to;
use crate::{Attention, Cell, Error};

/// One step's pairs of cells, by row, and its genes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draw {
    /// The step that this is for.
    pub step: u64,
    /// Source and target.
    pub pairs: Vec<(usize, usize)>,
    /// Distinct valid genes, in random order.
    pub genes: Vec<usize>,
}

/// Draws pairs with replacement, and genes without.
///
/// A draw depends on the seed and its step alone, on any machine. To resume, start at that step.
#[derive(Clone, Debug)]
pub struct Sampler {
    attention: Attention,
    seed: u64,
    pairs: usize,
    genes: usize,
    valid_genes: Arc<[usize]>,
    pool: Pool,
    rank: usize,
}

#[derive(Clone, Debug)]
enum Pool {
    /// Any source with any target.
    Crossed([Arc<[usize]>; 2]),
    Listed(Arc<[(usize, usize)]>),
}

const MAX_PAIRS: usize = 1 << 24;

impl Sampler {
    /// For so many pairs of any cells, which may be one cell twice, and so many valid genes, in each step.
    pub fn new(
        attention: &Attention,
        pairs: usize,
        genes: usize,
        seed: u64,
    ) -> Result<Self, Error> {
        let (valid_genes, cells): (Arc<[_]>, Arc<[_]>) =
            (attention.valid_genes().into(), (0..attention.shape().cells).collect());
        if !(1..=MAX_PAIRS).contains(&pairs) || !(1..=valid_genes.len()).contains(&genes) {
            return Err(Error::BadSetting(format!(
                "cannot draw {pairs} pairs and {genes} genes: take 1 to 2^24 pairs, and 1 to {} genes, the valid ones",
                valid_genes.len()
            )));
        }
        let pool = Pool::Crossed([cells.clone(), cells]);
        Ok(Self { attention: attention.clone(), seed, pairs, genes, valid_genes, pool, rank: 0 })
    }

    /// Pairs any of `sources`, such as control cells, with any of `targets`.
    pub fn between(self, sources: &[impl Cell], targets: &[impl Cell]) -> Result<Self, Error> {
        let sources =
            sources.iter().map(|cell| self.attention.row_of(cell)).collect::<Result<_, _>>()?;
        let targets =
            targets.iter().map(|cell| self.attention.row_of(cell)).collect::<Result<_, _>>()?;
        self.with_pool(Pool::Crossed([sources, targets]))
    }

    /// Draws from these pairs only.
    pub fn among(self, pairs: &[(impl Cell, impl Cell)]) -> Result<Self, Error> {
        let pairs = self.attention.rows_of(pairs)?.into_iter().map(Into::into).collect();
        self.with_pool(Pool::Listed(pairs))
    }

    fn with_pool(self, pool: Pool) -> Result<Self, Error> {
        let is_empty = match &pool {
            Pool::Crossed(sides) => sides.iter().any(|cells| cells.is_empty()),
            Pool::Listed(pairs) => pairs.is_empty(),
        };
        if is_empty {
            Err(Error::BadSetting("there are no cells to draw from".into()))
        } else {
            Ok(Self { pool, ..self })
        }
    }

    /// The share of one of `ranks` processes. In each step they have the same genes, and each has its
    /// own equal part of the pairs, so that the number of processes does not change what is trained on.
    pub fn shard(self, rank: usize, ranks: usize) -> Result<Self, Error> {
        if rank >= ranks {
            return Err(Error::BadSetting(format!("there is no rank {rank} among {ranks}")));
        } else if !self.pairs.is_multiple_of(ranks) {
            return Err(Error::BadSetting(format!(
                "{ranks} ranks cannot share {} pairs equally",
                self.pairs
            )));
        }
        Ok(Self { pairs: self.pairs / ranks, rank: self.rank * ranks + rank, ..self })
    }

    /// The pairs and genes of one step.
    pub fn draw(&self, step: u64) -> Draw {
        let mut random = Mt::new_with_key(
            [self.seed, self.seed >> 32, step, step >> 32].map(|word| word as u32),
        );
        let mut index_under = |len: usize| up_to(len - 1, &mut random);
        let mut genes = self.valid_genes.to_vec();
        (0..self.genes)
            .for_each(|at| genes.swap(at, at + index_under(self.valid_genes.len() - at)));
        genes.truncate(self.genes);
        let pairs = std::iter::repeat_with(|| match &self.pool {
            Pool::Crossed(sides) => {
                sides.each_ref().map(|cells| cells[index_under(cells.len())]).into()
            }
            Pool::Listed(pairs) => pairs[index_under(pairs.len())],
        });
        let mut pairs: Vec<_> = pairs.take((self.rank + 1) * self.pairs).collect();
        Draw { step, pairs: pairs.split_off(self.rank * self.pairs), genes }
    }

    /// The draws of some steps: an iterator, and with feature `train` a burn `Dataset`.
    pub fn steps(&self, steps: Range<u64>) -> Steps {
        Steps { sampler: self.clone(), steps }
    }
}

/// Made by [`Sampler::steps`].
#[derive(Clone, Debug)]
pub struct Steps {
    pub(crate) sampler: Sampler,
    pub(crate) steps: Range<u64>,
}

impl Iterator for Steps {
    type Item = Draw;

    fn next(&mut self) -> Option<Draw> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Draw> {
        self.steps.nth(skipped).map(|step| self.sampler.draw(step))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.steps.size_hint()
    }
}
