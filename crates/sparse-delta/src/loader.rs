//! For burn's data loader.

use std::sync::Arc;

use burn::data::dataloader::batcher::Batcher;
use burn::data::dataset::{Dataset, DatasetError};
use burn::tensor::{Device, Tensor};
use kindling_tensor::{FloatType, check_fits};

use crate::error::expect_len;
use crate::{Draw, Error, Features, Steps};

impl Dataset<Draw> for Steps {
    fn get(&self, index: usize) -> Result<Draw, DatasetError> {
        let step = self.steps.clone().nth(index);
        let missing = || {
            DatasetError::new(Error::BadSetting(format!(
                "{:?} has no step number {index}",
                self.steps
            )))
        };
        step.map(|step| self.sampler.draw(step)).ok_or_else(missing)
    }

    fn len(&self) -> usize {
        self.size_hint().0
    }
}

/// What [`Features`] makes of draws, as a `Batcher`. A draw is a whole batch, so a loader's usual
/// `batch_size` is 1.
#[derive(Clone, Debug)]
pub struct FeatureBatch {
    /// What was looked up.
    pub draws: Vec<Draw>,
    /// `[pairs, genes, width]`, with one draw's pairs after another's.
    pub features: Tensor<3>,
}

/// The error is shared, as a loader's output must be `Clone`.
impl Batcher<Draw, Result<FeatureBatch, Arc<Error>>> for Features {
    fn batch(&self, draws: Vec<Draw>, device: &Device) -> Result<FeatureBatch, Arc<Error>> {
        let look_up = |draw: &Draw| {
            expect_len("genes in each draw", draws[0].genes.len(), draw.genes.len())?;
            self.lookup(&draw.pairs, &draw.genes, device)
        };
        let mut parts = draws.iter().map(look_up).collect::<Result<Vec<_>, Error>>()?;
        let features = match parts.len() {
            0 => return Err(Error::BadSetting("a batch needs a draw".into()).into()),
            1 => parts.remove(0),
            _ => {
                let numbers = parts.iter().map(|part| part.shape().num_elements()).sum();
                check_fits(device, &[numbers], FloatType::F32).map_err(Error::from)?;
                Tensor::cat(parts, 0)
            }
        };
        Ok(FeatureBatch { draws, features })
    }
}
