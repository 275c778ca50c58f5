//! A selection times a table that is a tensor: an operation of burn's, on a GPU or with a gradient.
//!
//! The gradient is the same product, of the selection's transpose with the features' gradient.

#[cfg(any(feature = "wgpu", feature = "cuda"))]
pub(crate) mod gpu;
#[cfg(feature = "train")]
mod trainable;

use std::sync::Arc;

use ::burn::backend::tensor::FloatTensor;
use ::burn::backend::{Backend, Dispatch, backend_extension};
use ::burn::tensor::Tensor;
use kindling_tensor::{FloatType, check_fits};

use crate::kernel::Affine;
use crate::{Error, Pick, Selection};

/// The macro looks for fusion in burn, which has it only if the user's program turns it on. We must
/// compile either way.
mod burn {
    pub(super) mod backend {
        pub(in crate::product) use ::burn::backend::*;
        #[cfg(any(feature = "wgpu", feature = "cuda"))]
        pub(in crate::product) use burn_fusion as fusion;
    }
}

/// A sparse matrix by rows.
#[derive(Clone, Debug)]
pub(crate) struct Sparse {
    picks: Arc<Vec<Pick>>,
    /// Where each row's picks start, and where the last one's end.
    starts: Arc<[u32]>,
    /// If it stands for its own transpose, that one's rows.
    transposed_rows: Option<usize>,
}

impl Sparse {
    fn rows(&self) -> usize {
        self.transposed_rows.unwrap_or(self.starts.len() - 1)
    }

    /// A row as it is stored, transposed or not.
    fn row(&self, row: usize) -> &[Pick] {
        &self.picks[self.starts[row] as usize..self.starts[row + 1] as usize]
    }
}

#[backend_extension(
    Flex: cfg(feature = "train"),
    Cube: cfg(any(feature = "wgpu", feature = "cuda")),
    Fusion: cfg(any(feature = "wgpu", feature = "cuda")),
    Autodiff: cfg(feature = "train"),
)]
pub(crate) trait Product: Backend {
    /// `affine` of `sparse` times `dense`, which is f32 with a row for each column. None is empty.
    /// With a transpose, `affine` is the identity.
    #[fusion(dtype = dense, shape = [sparse.rows(), dense[1]].into())]
    fn product(dense: FloatTensor<Self>, sparse: Sparse, affine: Affine) -> FloatTensor<Self>;
}

/// `[pairs, genes, width]`, for a selection that is not empty and a table on one of the backends above.
fn multiply(selection: &Selection, table: Tensor<2>, affine: Affine) -> Result<Tensor<3>, Error> {
    let ([pairs, genes, top_k], width) = (selection.shape, table.dims()[1]);
    if (pairs * genes).saturating_mul(top_k.max(width)) > i32::MAX as usize / 2 {
        return Err(Error::BadShape(format!(
            "{pairs} pairs x {genes} genes make over 2^30 numbers; take fewer at a time"
        )));
    }
    // The table, the picks of two words each, and the features are a buffer each.
    let device = table.device();
    for shape in [table.dims(), [pairs * genes, 2 * top_k], [pairs * genes, width]] {
        check_fits(&device, &shape, FloatType::F32)?;
    }
    let starts = (0..=pairs * genes).map(|row| (row * top_k) as u32).collect();
    let sparse = Sparse { picks: selection.picks.clone(), starts, transposed_rows: None };
    let product =
        Tensor::<2>::from_dispatch(Dispatch::product(table.into_dispatch(), sparse, affine));
    Ok(product.reshape([pairs, genes, width]))
}
