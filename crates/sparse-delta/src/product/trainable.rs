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
use crate::{Error, Pick, Selection, Table};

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

impl Sparse {
    /// With a row for each of so many columns, and without zeros.
    fn transposed(&self, columns: usize) -> Self {
        let mut starts = vec![0u32; columns + 1];
        self.picks
            .iter()
            .for_each(|pick| starts[pick.column as usize + 1] += u32::from(pick.weight != 0.0));
        (0..columns).for_each(|column| starts[column + 1] += starts[column]);
        let (mut next, mut picks) =
            (starts.clone(), vec![Pick::default(); starts[columns] as usize]);
        for row in 0..self.rows() {
            for pick in self.row(row).iter().filter(|pick| pick.weight != 0.0) {
                let at = &mut next[pick.column as usize];
                picks[*at as usize] = Pick { column: row as u32, weight: pick.weight };
                *at += 1;
            }
        }
        Self { picks: picks.into(), starts: starts.into() }
    }

    fn row(&self, row: usize) -> &[Pick] {
        &self.picks[self.starts[row] as usize..self.starts[row + 1] as usize]
    }
}

impl Product for Flex {
    fn product(dense: FloatTensor<Self>, sparse: Sparse, affine: Affine) -> FloatTensor<Self> {
        let dense = Tensor::<2>::from_primitive::<Self>(dense.to_contiguous());
        let product = || {
            let (view, shape) = (HostView::read(&dense)?, [sparse.rows(), dense.dims()[1]]);
            let values = bytemuck::cast_slice(view.as_bytes().expect("it was made contiguous"));
            let (table, mut buffer) =
                (Table::unchecked(values, shape[1])?, Buffer::for_shape(&shape, FloatType::F32)?);
            kernel::project_rows(
                |row| sparse.row(row),
                &table,
                &affine,
                bytemuck::cast_slice_mut(&mut buffer),
            );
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
            B::product(gradient, sparse.transposed(rows), identity)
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
