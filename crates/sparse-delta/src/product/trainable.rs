//! The product on the CPU, and its gradient.

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind, unary};
use burn::backend::tensor::FloatTensor;
use burn::backend::{Autodiff, DispatchDevice, Flex, TensorMetadata};
use burn::tensor::{DType, Tensor};
use kindling_tensor::{Buffer, FloatType, HostView};

use super::{Product, Sparse, multiply};
use crate::error::expect_len;
use crate::kernel::{self, Affine};
use crate::{Error, Selection, Table};

impl Selection {
    /// Raw f32 features `[pairs, genes, width]` from a `[genes, width]` table, which gradients reach.
    pub fn project(&self, table: &Tensor<2>) -> Result<Tensor<3>, Error> {
        let ([pairs, genes, top_k], [rows, width], device) =
            (self.shape, table.dims(), table.device());
        expect_len("table rows, one for each gene", self.all_genes, rows)?;
        if pairs * genes * width == 0 {
            return Ok(Tensor::zeros([pairs, genes, width], (&device, DType::F32)));
        }
        let table = if table.dtype() == DType::F32 {
            table.clone()
        } else {
            table.clone().cast(DType::F32)
        };
        let is_ours =
            matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Flex(_));
        #[cfg(any(feature = "wgpu", feature = "cuda"))]
        let is_ours = is_ours || super::gpu::is_gpu(&device);
        if is_ours {
            return multiply(self, table, Affine::identity(width));
        }
        // Any other backend adds one pick of every row at a time.
        let (columns, weights) = (self.columns(&device), self.weights(&device));
        let term = |pick| {
            let rows = table.clone().select(0, columns.clone().narrow(2, pick, 1).flatten(0, 2));
            rows.reshape([pairs, genes, width]) * weights.clone().narrow(2, pick, 1)
        };
        Ok((1..top_k).map(term).fold(term(0), Tensor::add))
    }
}

impl Product for Flex {
    fn product(dense: FloatTensor<Self>, sparse: Sparse, affine: Affine) -> FloatTensor<Self> {
        let dense = Tensor::<2>::from_primitive::<Self>(dense.to_contiguous());
        let product = || {
            let (view, shape) = (HostView::read(&dense)?, [sparse.rows(), dense.dims()[1]]);
            let values = bytemuck::cast_slice(view.as_bytes().expect("it was made contiguous"));
            let mut buffer = Buffer::for_shape(&shape, FloatType::F32)?;
            let (picks_of, output) = (|row| sparse.row(row), bytemuck::cast_slice_mut(&mut buffer));
            if sparse.transposed_rows.is_some() {
                kernel::spread_rows(picks_of, values, shape[1], output);
            } else {
                kernel::project_rows(
                    picks_of,
                    &Table::unchecked(values, shape[1])?,
                    &affine,
                    output,
                );
            }
            Ok::<_, Error>(buffer.into_tensor(shape, FloatType::F32, &dense.device())?)
        };
        // Like burn's own operations, this can fail only for want of memory.
        product()
            .expect("there is memory for the product")
            .try_into_primitive::<Self>()
            .expect("the device is flex")
    }
}

#[derive(Debug)]
struct Transposed;

impl<B: Product> Backward<B, 1> for Transposed {
    /// The matrix, and the table's rows.
    type State = (Sparse, usize);

    fn backward(self, ops: Ops<Self::State, 1>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let (sparse, rows) = ops.state;
        unary::<B, _>(ops.parents, ops.node, gradients, |gradient| {
            let identity = Affine::identity(gradient.shape()[1]);
            B::product(gradient, Sparse { transposed_rows: Some(rows), ..sparse }, identity)
        });
    }
}

/// Only [`Selection::project`] comes this way, and its `affine` is the identity.
impl<B: Product, C: CheckpointStrategy> Product for Autodiff<B, C> {
    fn product(dense: FloatTensor<Self>, sparse: Sparse, affine: Affine) -> FloatTensor<Self> {
        let (node, rows) = (dense.node(), dense.shape()[0]);
        let product = B::product(dense.into_primitive(), sparse.clone(), affine);
        match Transposed.prepare::<C>([node]).compute_bound().stateful() {
            OpsKind::Tracked(operation) => operation.finish((sparse, rows), product),
            OpsKind::UnTracked(operation) => operation.finish(product),
        }
    }
}
