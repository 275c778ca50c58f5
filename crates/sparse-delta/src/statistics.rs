//! Each column's mean and variance, on the sample that numpy's `RandomState` draws.

use fearless_simd::{Level, dispatch};
use rand_mt::Mt;
use rayon::prelude::*;

use crate::batch::for_each_batch;
use crate::kernel::Workspace;
use crate::{Attention, Error, RawFeatures};

const SAMPLED_GENES: usize = 500;
const MAX_PAIRS: usize = 1 << 24;
const MIN_VARIANCE: f32 = 1e-8;
/// Jobs that a thread takes at a time, and of those, jobs whose features it holds at a time.
const TASK_JOBS: usize = 64 * GROUP_JOBS;
const GROUP_JOBS: usize = 128;

/// How features are standardised.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Normalization {
    /// The standard deviation that each column is scaled to. Default 1.
    pub target_std: f32,
    /// Random pairs of cells to measure on, each at up to 500 valid genes. Default 2,000.
    pub pairs: usize,
    /// Picks those pairs and genes. Default 42.
    pub seed: u32,
}

impl Default for Normalization {
    fn default() -> Self {
        Self { target_std: 1.0, pairs: 2000, seed: 42 }
    }
}

/// The mean and variance of each column of the raw features.
#[derive(Clone, Debug, PartialEq)]
pub struct Statistics {
    mean: Vec<f32>,
    variance: Vec<f32>,
    normalization: Normalization,
}

impl Statistics {
    /// Each column's mean.
    pub fn mean(&self) -> &[f32] {
        &self.mean
    }

    /// Each column's population variance, and no less than 1e-8.
    pub fn variance(&self) -> &[f32] {
        &self.variance
    }

    /// The settings that they were measured with.
    pub fn normalization(&self) -> Normalization {
        self.normalization
    }

    /// `None` unless these could have been measured, on features of this width.
    pub(crate) fn checked(
        mean: Vec<f32>,
        variance: Vec<f32>,
        normalization: Normalization,
        width: usize,
    ) -> Option<Self> {
        let is_sound = [mean.len(), variance.len()] == [width; 2]
            && mean
                .iter()
                .chain(&variance)
                .chain([&normalization.target_std])
                .all(|number| number.is_finite())
            && normalization.target_std > 0.0
            && variance.iter().all(|&variance| variance >= MIN_VARIANCE);
        is_sound.then_some(Self { mean, variance, normalization })
    }

    /// Whether they differ by no more than two processors may, on the same rows.
    pub(crate) fn is_within_rounding_of(&self, other: &Self) -> bool {
        const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;
        (0..self.mean.len()).all(|column| {
            let gap = |ours: &[f32], theirs: &[f32]| f64::from(ours[column] - theirs[column]).abs();
            let mean_square =
                f64::from(self.variance[column]) + f64::from(self.mean[column]).powi(2);
            gap(&self.mean, &other.mean) <= ROUNDING * mean_square.sqrt()
                && gap(&self.variance, &other.variance) <= ROUNDING * mean_square
        })
    }

    pub(crate) fn sample(features: &RawFeatures, settings: Normalization) -> Result<Self, Error> {
        let Sample { pairs, genes } = Sample::draw(features.attention(), settings)?;
        let width = features.table().width();
        let mut total = Moments::new(width);
        for_each_batch(features.attention(), &pairs, &genes, |batch| {
            let measure = |task: usize| {
                let (mut workspace, mut moments) = (Workspace::new(features), Moments::new(width));
                let (mut rows, end) =
                    (vec![0.0; GROUP_JOBS * width], batch.jobs().min((task + 1) * TASK_JOBS));
                for first_job in (task * TASK_JOBS..end).step_by(GROUP_JOBS) {
                    let mut outputs: Vec<_> =
                        rows.chunks_exact_mut(width).take(end - first_job).collect();
                    workspace.run(batch, first_job, features.identity(), &mut outputs)?;
                    dispatch!(Level::new(), _simd => moments.add(&outputs));
                }
                Ok(moments)
            };
            // Summed in the order of the tasks, so that the number of threads changes no bit.
            let parts: Result<Vec<_>, Error> =
                (0..batch.jobs().div_ceil(TASK_JOBS)).into_par_iter().map(measure).collect();
            parts?.iter().for_each(|part| total.merge(part));
            Ok(())
        })?;

        let count = pairs.len() as f64 * genes.len() as f64;
        let variance =
            |(sum, squares): (&f64, &f64)| (squares / count - (sum / count).powi(2)) as f32;
        let variance: Vec<_> = total.sums.iter().zip(&total.squares).map(variance).collect();
        if variance.iter().any(|variance| !variance.is_finite()) {
            return Err(Error::NoStatistics("the features overflow f32; scale the table down"));
        }
        Ok(Self {
            mean: total.sums.iter().map(|sum| (sum / count) as f32).collect(),
            variance: variance.into_iter().map(|variance| variance.max(MIN_VARIANCE)).collect(),
            normalization: settings,
        })
    }
}

/// What statistics are measured on.
pub(crate) struct Sample {
    pub(crate) pairs: Vec<[usize; 2]>,
    /// Ascending.
    pub(crate) genes: Vec<usize>,
}

impl Sample {
    pub(crate) fn draw(attention: &Attention, settings: Normalization) -> Result<Self, Error> {
        let cells = attention.distinct_cells();
        let mut genes = attention.valid_genes();
        if !(1..=MAX_PAIRS).contains(&settings.pairs) {
            return Err(Error::NoStatistics("`pairs` must be from 1 to 2^24"));
        }
        if genes.is_empty() {
            return Err(Error::NoStatistics("the mask leaves no valid gene"));
        }
        let mut random = Mt::new(settings.seed);
        let mut pairs = vec![[0; 2]; settings.pairs];
        for side in 0..2 {
            for pair in &mut pairs {
                pair[side] = cells[up_to(cells.len() - 1, &mut random)];
            }
        }
        for last in (1..genes.len()).rev() {
            genes.swap(last, up_to(last, &mut random));
        }
        genes.truncate(SAMPLED_GENES);
        genes.sort_unstable();
        Ok(Self { pairs, genes })
    }
}

/// numpy's draw from `0..=max`: masked, by rejection, and no draw at all for 0.
pub(crate) fn up_to(max: usize, random: &mut Mt) -> usize {
    if max == 0 {
        return 0;
    }
    loop {
        let drawn = random.next_u32() as usize & (usize::MAX >> max.leading_zeros());
        if drawn <= max {
            return drawn;
        }
    }
}

struct Moments {
    sums: Vec<f64>,
    squares: Vec<f64>,
}

impl Moments {
    fn new(width: usize) -> Self {
        Self { sums: vec![0.0; width], squares: vec![0.0; width] }
    }

    #[inline(always)]
    fn add(&mut self, rows: &[&mut [f32]]) {
        for row in rows {
            for ((sum, squares), &value) in self.sums.iter_mut().zip(&mut self.squares).zip(&**row)
            {
                *sum += f64::from(value);
                *squares += f64::from(value) * f64::from(value);
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        let theirs = other.sums.iter().chain(&other.squares);
        self.sums
            .iter_mut()
            .chain(&mut self.squares)
            .zip(theirs)
            .for_each(|(ours, theirs)| *ours += theirs);
    }
}
