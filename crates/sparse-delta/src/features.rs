use burn::tensor::{Device, Tensor};
use kindling_tensor::{Buffer, FloatType};
use rayon::prelude::*;

use crate::batch::{Batch, for_each_batch};
use crate::error::expect_len;
use crate::kernel::{Affine, Workspace, task_len};
#[cfg(any(feature = "wgpu", feature = "cuda"))]
use crate::product::gpu;
use crate::{Attention, Cell, Error, Normalization, Pick, Selection, Statistics, Table};

/// The usual number of differences kept of each row.
pub const DEFAULT_TOP_K: usize = 30;

/// Which genes to look up: [`Genes::All`], or a reference to a slice, array or `Vec` of indices.
#[derive(Clone, Copy, Debug)]
pub enum Genes<'a> {
    /// Every gene, in order.
    All,
    /// These, in this order. They may repeat.
    Only(&'a [usize]),
}

impl<'a, T: AsRef<[usize]> + ?Sized> From<&'a T> for Genes<'a> {
    fn from(genes: &'a T) -> Self {
        Self::Only(genes.as_ref())
    }
}

/// Features as they are: for a pair of cells and a gene, the `top_k` largest differences in that
/// gene's attention, as weights on the table's rows.
#[derive(Clone, Debug)]
pub struct RawFeatures {
    attention: Attention,
    table: Table,
    top_k: usize,
    identity: Affine,
}

impl RawFeatures {
    /// `table` needs a row for each gene of `attention`. No rows are read yet.
    pub fn new(attention: Attention, table: Table, top_k: usize) -> Result<Self, Error> {
        let genes = attention.shape().genes;
        expect_len("table rows, one for each gene", genes, table.genes())?;
        if !(1..=genes).contains(&top_k) {
            return Err(Error::BadTopK { top_k, genes });
        }
        let identity = Affine::identity(table.width());
        Ok(Self { attention, table, top_k, identity })
    }

    /// Measures each column on a sample, and gives features that are standardised by that.
    pub fn normalize(self, normalization: Normalization) -> Result<Features, Error> {
        if !(normalization.target_std.is_finite() && normalization.target_std > 0.0) {
            return Err(Error::NoStatistics("`target_std` must be finite and above 0"));
        }
        let statistics = Statistics::sample(&self, normalization)?;
        Ok(Features::new(self, statistics))
    }

    /// An f32 tensor `[pairs, genes, width]` on `device`. A pair is (source, target), and its
    /// differences are target minus source.
    pub fn lookup<'a>(
        &self,
        pairs: &[(impl Cell, impl Cell)],
        genes: impl Into<Genes<'a>>,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        self.compute(&self.attention.rows_of(pairs)?, genes.into(), &self.identity, device)
    }

    /// The columns and weights that [`Self::lookup`] would sum the table's rows by.
    pub fn select<'a>(
        &self,
        pairs: &[(impl Cell, impl Cell)],
        genes: impl Into<Genes<'a>>,
    ) -> Result<Selection, Error> {
        self.selection(&self.attention.rows_of(pairs)?, &self.ascending(genes.into())?)
    }

    /// The attention that the features come from.
    pub fn attention(&self) -> &Attention {
        &self.attention
    }

    /// The table that they are sums of.
    pub fn table(&self) -> &Table {
        &self.table
    }

    /// Differences kept of each row.
    pub fn top_k(&self) -> usize {
        self.top_k
    }

    pub(crate) fn identity(&self) -> &Affine {
        &self.identity
    }

    /// Each gene with its position in the output. Ascending genes are ascending addresses, in memory and on disk.
    fn ascending(&self, genes: Genes<'_>) -> Result<Vec<(usize, usize)>, Error> {
        let all_genes = self.attention.shape().genes;
        let mut ascending: Vec<(usize, usize)> = match genes {
            Genes::All => (0..all_genes).zip(0..).collect(),
            Genes::Only(genes) => genes.iter().copied().zip(0..).collect(),
        };
        ascending.sort_unstable();
        match ascending.last() {
            Some(&(gene, _)) if gene >= all_genes => {
                Err(Error::NoSuchGene { gene, genes: all_genes })
            }
            _ => Ok(ascending),
        }
    }

    fn selection(
        &self,
        pairs: &[[usize; 2]],
        genes: &[(usize, usize)],
    ) -> Result<Selection, Error> {
        let shape = [pairs.len(), genes.len(), self.top_k];
        let (mut picks, len) = (Vec::new(), shape.into_iter().fold(1, usize::saturating_mul));
        picks.try_reserve_exact(len).map_err(|_| {
            Error::BadShape(format!("a selection of {shape:?} does not fit in memory"))
        })?;
        picks.resize(len, Pick::default());
        self.fill(
            pairs,
            genes,
            picks.chunks_exact_mut(self.top_k),
            |workspace, batch, first, outputs| workspace.select(batch, first, outputs),
        )?;
        Ok(Selection { picks: picks.into(), shape, all_genes: self.attention.shape().genes })
    }

    fn compute(
        &self,
        pairs: &[[usize; 2]],
        genes: Genes<'_>,
        affine: &Affine,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        let genes = self.ascending(genes)?;
        #[cfg(any(feature = "wgpu", feature = "cuda"))]
        if gpu::is_gpu(device) && !pairs.is_empty() && !genes.is_empty() {
            return gpu::features(&self.selection(pairs, &genes)?, &self.table, affine, device);
        }
        let shape @ [_, _, width] = [pairs.len(), genes.len(), self.table.width()];
        let mut buffer = Buffer::for_shape(&shape, FloatType::F32)?;
        let features = bytemuck::cast_slice_mut(&mut buffer).chunks_exact_mut(width);
        self.fill(pairs, &genes, features, |workspace, batch, first, outputs| {
            workspace.run(batch, first, affine, outputs)
        })?;
        Ok(buffer.into_tensor(shape, FloatType::F32, device)?)
    }

    /// Hands `work` runs of jobs on all threads, each job with its own of `rows`, which go by pair and
    /// then by position.
    fn fill<'a, T: Send + 'a>(
        &self,
        pairs: &[[usize; 2]],
        ascending: &[(usize, usize)],
        mut rows: impl Iterator<Item = &'a mut [T]>,
        work: impl Fn(&mut Workspace<'_>, &Batch<'_>, usize, &mut [&mut [T]]) -> Result<(), Error>
        + Sync,
    ) -> Result<(), Error> {
        let genes: Vec<_> = ascending.iter().map(|&(gene, _)| gene).collect();
        let mut gene_at = vec![0; genes.len()];
        ascending.iter().enumerate().for_each(|(gene, &(_, position))| gene_at[position] = gene);
        for_each_batch(&self.attention, pairs, &genes, |batch| {
            let mut outputs: Vec<&mut [T]> =
                std::iter::repeat_with(Default::default).take(batch.jobs()).collect();
            for pair in 0..batch.pairs() {
                gene_at
                    .iter()
                    .zip(&mut rows)
                    .for_each(|(gene, row)| outputs[gene * batch.pairs() + pair] = row);
            }
            let task_len = task_len(self, batch.jobs());
            outputs.par_chunks_mut(task_len).enumerate().try_for_each_init(
                || Workspace::new(self),
                |workspace, (task, outputs)| work(workspace, batch, task * task_len, outputs),
            )
        })
    }
}

/// Standardised features: `(raw - mean) / (std + 1e-6) * target_std` in each column.
///
/// Made by [`RawFeatures::normalize`]. It is `Send + Sync`, and cheap to clone.
#[derive(Clone, Debug)]
pub struct Features {
    raw: RawFeatures,
    statistics: Statistics,
    affine: Affine,
}

impl Features {
    pub(crate) fn new(raw: RawFeatures, statistics: Statistics) -> Self {
        let target_std = statistics.normalization().target_std;
        let scales =
            statistics.variance().iter().map(|variance| target_std / (variance.sqrt() + 1e-6));
        let affine = Affine::new(statistics.mean().iter().copied().zip(scales));
        Self { raw, statistics, affine }
    }

    /// As [`RawFeatures::lookup`], standardised.
    pub fn lookup<'a>(
        &self,
        pairs: &[(impl Cell, impl Cell)],
        genes: impl Into<Genes<'a>>,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        self.raw.compute(&self.raw.attention.rows_of(pairs)?, genes.into(), &self.affine, device)
    }

    /// The same features before standardising.
    pub fn raw(&self) -> &RawFeatures {
        &self.raw
    }

    /// The mean and variance that were measured.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }
}
