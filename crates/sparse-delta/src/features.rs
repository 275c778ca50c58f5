use burn::tensor::{Device, Tensor};
use kindling_tensor::{Buffer, FloatType};
use rayon::prelude::*;

use crate::batch::for_each_batch;
use crate::error::expect_len;
use crate::kernel::{Affine, Workspace, task_len};
use crate::{Attention, Cell, Error, Normalization, Statistics, Table};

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
        let identity = Affine::new((0..table.width()).map(|_| (0.0, 1.0)));
        Ok(Self { attention, table, top_k, identity })
    }

    /// Measures each column on a sample, and gives features that are standardised by that.
    pub fn normalize(self, normalization: Normalization) -> Result<Features, Error> {
        if !normalization.target_std.is_finite() {
            return Err(Error::NoStatistics("`target_std` is NaN or infinite"));
        }
        let statistics = Statistics::sample(&self, normalization)?;
        let scales = statistics
            .variance()
            .iter()
            .map(|variance| normalization.target_std / (variance.sqrt() + 1e-6));
        let affine = Affine::new(statistics.mean().iter().copied().zip(scales));
        Ok(Features { raw: self, statistics, affine })
    }

    /// An f32 tensor `[pairs, genes, width]` on `device`. A pair is (source, target), and its
    /// differences are target minus source.
    pub fn lookup<'a>(
        &self,
        pairs: &[(impl Cell, impl Cell)],
        genes: impl Into<Genes<'a>>,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        self.compute(&self.rows_of(pairs)?, genes.into(), &self.identity, device)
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

    fn rows_of(&self, pairs: &[(impl Cell, impl Cell)]) -> Result<Vec<[usize; 2]>, Error> {
        let attention = &self.attention;
        pairs
            .iter()
            .map(|(source, target)| Ok([source.row_in(attention)?, target.row_in(attention)?]))
            .collect()
    }

    fn compute(
        &self,
        pairs: &[[usize; 2]],
        genes: Genes<'_>,
        affine: &Affine,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        let all_genes = self.attention.shape().genes;
        // Ascending genes are ascending addresses, in memory and on disk.
        let mut ascending: Vec<(usize, usize)> = match genes {
            Genes::All => (0..all_genes).zip(0..).collect(),
            Genes::Only(genes) => genes.iter().copied().zip(0..).collect(),
        };
        ascending.sort_unstable();
        let (genes, positions): (Vec<_>, Vec<_>) = ascending.into_iter().unzip();
        if let Some(&gene) = genes.last().filter(|&&gene| gene >= all_genes) {
            return Err(Error::NoSuchGene { gene, genes: all_genes });
        }

        let shape @ [_, _, width] = [pairs.len(), genes.len(), self.table.width()];
        let mut buffer = Buffer::for_shape(&shape, FloatType::F32)?;
        let mut features = bytemuck::cast_slice_mut(&mut buffer).chunks_exact_mut(width);
        for_each_batch(&self.attention, pairs, &genes, |batch| {
            let mut outputs: Vec<&mut [f32]> =
                std::iter::repeat_with(Default::default).take(batch.jobs()).collect();
            let mut job_of_position = vec![0; positions.len()];
            positions
                .iter()
                .enumerate()
                .for_each(|(gene, &position)| job_of_position[position] = gene * batch.pairs());
            for pair in 0..batch.pairs() {
                job_of_position
                    .iter()
                    .zip(&mut features)
                    .for_each(|(first_job, feature)| outputs[first_job + pair] = feature);
            }
            let task_len = task_len(self, batch.jobs());
            outputs.par_chunks_mut(task_len).enumerate().try_for_each_init(
                || Workspace::new(self),
                |workspace, (task, outputs)| workspace.run(batch, task * task_len, affine, outputs),
            )
        })?;
        Ok(buffer.into_tensor(shape, FloatType::F32, device)?)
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
    /// As [`RawFeatures::lookup`], standardised.
    pub fn lookup<'a>(
        &self,
        pairs: &[(impl Cell, impl Cell)],
        genes: impl Into<Genes<'a>>,
        device: &Device,
    ) -> Result<Tensor<3>, Error> {
        self.raw.compute(&self.raw.rows_of(pairs)?, genes.into(), &self.affine, device)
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
