//! The product as one CubeCL kernel: a thread for each row and few columns of the output.

use burn::backend::ops::{FloatTensorOps, IntTensorOps};
use burn::backend::tensor::FloatTensor;
use burn::backend::{DispatchDevice, TensorMetadata};
use burn::tensor::{DType, Device, TensorData};
use burn_cubecl::CubeBackend;
use burn_cubecl::kernel::into_contiguous;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use cubecl::calculate_cube_count_elemwise;
use cubecl::prelude::*;

use super::{Product, Sparse, multiply};
use crate::kernel::Affine;
use crate::{Error, Pick, Selection, Table};

pub(crate) fn is_gpu(device: &Device) -> bool {
    matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Cube(_))
}

/// Features on a GPU, from the copy of `table` that stays there.
pub(crate) fn features(
    selection: &Selection,
    table: &Table,
    affine: &Affine,
    device: &Device,
) -> Result<burn::tensor::Tensor<3>, Error> {
    let features =
        multiply(selection, table.resident_on(&device.clone().without_autodiff()), affine.clone())?;
    Ok(if device.is_autodiff() { features.autodiff() } else { features })
}

/// `picks` has a column and then a weight's bits; `affine` the offsets and then the scales. `width`
/// and `stride` count vectors.
#[cube(launch)]
fn product<N: Size>(
    dense: &Tensor<Vector<f32, N>>,
    starts: &Tensor<u32>,
    picks: &Tensor<u32>,
    affine: &Tensor<Vector<f32, N>>,
    output: &mut Tensor<Vector<f32, N>>,
    rows: usize,
    width: usize,
    stride: usize,
) {
    let (row, column) = (ABSOLUTE_POS / width, ABSOLUTE_POS % width);
    if row < rows {
        let mut sum = Vector::<f32, N>::new(0.0f32);
        for pick in starts[row] as usize..starts[row + 1] as usize {
            let weight = Vector::<f32, N>::new(f32::reinterpret(picks[2 * pick + 1]));
            sum += weight * dense[picks[2 * pick] as usize * stride + column];
        }
        output[ABSOLUTE_POS] = (sum - affine[column]) * affine[width + column];
    }
}

impl Product for CubeBackend {
    fn product(dense: FloatTensor<Self>, sparse: Sparse, affine: Affine) -> FloatTensor<Self> {
        let dense = into_contiguous(dense);
        let sparse = sparse.by_rows();
        let (client, device) = (dense.client.clone(), dense.device.clone());
        let (rows, width, stride) = (sparse.rows(), dense.shape()[1], dense.meta.strides()[0]);
        let vector =
            [4, 2].into_iter().find(|size| width % size == 0 && stride % size == 0).unwrap_or(1);
        let upload = |words: &[u32]| {
            // No buffer may be empty, as the picks of a gradient can be.
            let words = if words.is_empty() { vec![0] } else { words.to_vec() };
            let shape = [words.len()];
            Self::int_from_data(TensorData::new(words, shape), &device).into_tensor_arg()
        };
        let affine =
            Self::float_from_data(TensorData::new(affine.to_vec(width), [2 * width]), &device);
        let output = empty_device_contiguous_dtype(
            client.clone(),
            device.clone(),
            [rows, width].into(),
            DType::F32,
        );
        let threads = rows * width / vector;
        let cube = CubeDim::new(&client, threads);
        product::launch(
            &client,
            calculate_cube_count_elemwise(&client, threads, cube),
            cube,
            vector,
            dense.into_tensor_arg(),
            upload(&sparse.starts),
            upload(bytemuck::cast_slice(&sparse.picks)),
            affine.into_tensor_arg(),
            output.clone().into_tensor_arg(),
            rows,
            width / vector,
            stride / vector,
        );
        output
    }
}

impl Sparse {
    /// With a transpose written out, less its zeros: a thread then sums one row, and needs no atomics.
    fn by_rows(self) -> Self {
        let Some(columns) = self.transposed_rows else { return self };
        let mut starts = vec![0u32; columns + 1];
        self.picks
            .iter()
            .for_each(|pick| starts[pick.column as usize + 1] += u32::from(pick.weight != 0.0));
        (0..columns).for_each(|column| starts[column + 1] += starts[column]);
        let (mut next, mut picks) =
            (starts.clone(), vec![Pick::default(); starts[columns] as usize]);
        for row in 0..self.starts.len() - 1 {
            for pick in self.row(row).iter().filter(|pick| pick.weight != 0.0) {
                let at = &mut next[pick.column as usize];
                picks[*at as usize] = Pick { column: row as u32, weight: pick.weight };
                *at += 1;
            }
        }
        Self { picks: picks.into(), starts: starts.into(), transposed_rows: None }
    }
}
