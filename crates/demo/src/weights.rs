use anyhow::{Context, Result, bail};
use burn::tensor::{DType, Device, Tensor, TensorData};
use safetensors::{Dtype, SafeTensors};

/// The tensors of a `model.safetensors`, by name.
pub(crate) struct Weights<'a> {
    pub(crate) file: SafeTensors<'a>,
    pub(crate) device: &'a Device,
}

impl Weights<'_> {
    /// `<name>.weight`, as f32.
    pub(crate) fn get<const D: usize>(&self, name: &str) -> Result<Tensor<D>> {
        let stored = self.file.tensor(&format!("{name}.weight"))?;
        let dtype = match stored.dtype() {
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            other => bail!("{name} holds {other}"),
        };
        let shape: [usize; D] =
            stored.shape().try_into().with_context(|| format!("{name} should have {D} axes"))?;
        let data = TensorData::from_bytes_vec(stored.data().to_vec(), shape, dtype);
        Ok(Tensor::from_data(data, (self.device, DType::F32)))
    }

    /// A linear layer, as the matrix that rows of inputs are multiplied by.
    pub(crate) fn linear(&self, name: &str) -> Result<Tensor<2>> {
        Ok(self.get::<2>(name)?.transpose())
    }
}
