use std::sync::Arc;

use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::Pick;

/// The differences that were kept, before any table weighs in. Clones share them.
///
/// Made by [`RawFeatures::select`](crate::RawFeatures::select).
#[derive(Clone, Debug)]
pub struct Selection {
    pub(crate) picks: Arc<Vec<Pick>>,
    pub(crate) shape: [usize; 3],
    /// The attention's genes, which the columns are under.
    #[cfg_attr(not(feature = "train"), allow(dead_code, reason = "only a projection checks it"))]
    pub(crate) all_genes: usize,
}

impl Selection {
    /// `[pairs, genes, top_k]`.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// In row-major order. Each row has its larger differences first, to within a part in
    /// 2^23 / genes, and then zeros at column 0 if they are fewer than `top_k`.
    pub fn picks(&self) -> &[Pick] {
        &self.picks
    }

    /// The columns as a tensor.
    pub fn columns(&self, device: &Device) -> Tensor<3, Int> {
        let columns = self.picks.iter().map(|pick| pick.column).collect();
        Tensor::from_data(TensorData::new(columns, self.shape), device)
    }

    /// The weights as an f32 tensor.
    pub fn weights(&self, device: &Device) -> Tensor<3> {
        let weights = self.picks.iter().map(|pick| pick.weight).collect();
        Tensor::from_data(TensorData::new(weights, self.shape), (device, burn::tensor::DType::F32))
    }
}
