use std::fmt;
use std::sync::Arc;

use burn::tensor::{DType, Tensor};
use kindling_tensor::{Buffer, HostView};
use rayon::prelude::*;

use crate::Error;

/// Columns that are summed at a time: as many as fit in registers.
pub(crate) const TILE: usize = 64;

pub(crate) type Tile = [f32; TILE];

/// A vector for each gene, such as embeddings or a PCA basis. Clones share the data.
#[derive(Clone)]
pub struct Table {
    /// `[tiles, genes, TILE]`, padded with zeros: one tile stays in the cache where the whole table
    /// would not.
    tiles: Arc<Buffer>,
    genes: usize,
    width: usize,
    /// Copies that stay on GPUs.
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    resident: Arc<std::sync::Mutex<Vec<Tensor<2>>>>,
}

impl Table {
    /// A table of `width` numbers for each gene, given gene after gene.
    pub fn new(values: &[f32], width: usize) -> Result<Self, Error> {
        if values.is_empty() || !values.len().is_multiple_of(width) {
            return Err(Error::BadShape(format!(
                "{} numbers do not make table rows of width {width}",
                values.len()
            )));
        }
        if let Some(position) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::BadTableValue { gene: position / width });
        }
        Self::unchecked(values, width)
    }

    /// For whole rows of any values.
    pub(crate) fn unchecked(values: &[f32], width: usize) -> Result<Self, Error> {
        const GENES_AT_A_TIME: usize = 256;
        let genes = values.len() / width;
        let mut buffer = Buffer::new(width.div_ceil(TILE) * genes * size_of::<Tile>())?;
        let tiles = bytemuck::cast_slice_mut::<_, Tile>(&mut buffer).par_chunks_mut(genes);
        tiles.enumerate().for_each(|(tile, parts)| {
            let columns = tile * TILE..width.min((tile + 1) * TILE);
            let rows =
                parts.par_iter_mut().zip(values.par_chunks(width)).with_min_len(GENES_AT_A_TIME);
            rows.for_each(|(part, row)| {
                let (used, padding) = part.split_at_mut(columns.len());
                used.copy_from_slice(&row[columns.clone()]);
                padding.fill(0.0);
            });
        });
        Ok(Self {
            tiles: Arc::new(buffer),
            genes,
            width,
            #[cfg(any(feature = "wgpu", feature = "cuda"))]
            resident: Arc::default(),
        })
    }

    /// A copy of a `[genes, width]` tensor, as f32. No gradient flows back to it.
    pub fn from_tensor(tensor: &Tensor<2>) -> Result<Self, Error> {
        with_numbers(tensor, |numbers| Self::new(numbers, tensor.dims()[1]))
    }

    /// Rows in the table.
    pub fn genes(&self) -> usize {
        self.genes
    }

    /// Numbers in a row, and so in a feature.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The numbers, gene after gene.
    pub fn to_vec(&self) -> Vec<f32> {
        let mut numbers = vec![0.0; self.genes * self.width];
        for (first_column, tile) in (0..).step_by(TILE).zip(self.tiles()) {
            let used = TILE.min(self.width - first_column);
            for (row, part) in numbers.chunks_exact_mut(self.width).zip(tile) {
                row[first_column..][..used].copy_from_slice(&part[..used]);
            }
        }
        numbers
    }

    /// The table on `device`, where it is uploaded once.
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    pub(crate) fn resident_on(&self, device: &burn::tensor::Device) -> Tensor<2> {
        let mut resident = self.resident.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        resident.iter().find(|tensor| tensor.device() == *device).cloned().unwrap_or_else(|| {
            let data = burn::tensor::TensorData::new(self.to_vec(), [self.genes, self.width]);
            resident.push_mut(Tensor::from_data(data, (device, DType::F32))).clone()
        })
    }

    /// For each tile of columns, that part of every gene's row.
    pub(crate) fn tiles(&self) -> impl Iterator<Item = &[Tile]> {
        bytemuck::cast_slice(&self.tiles).chunks_exact(self.genes)
    }
}

/// Gives `read` a tensor's numbers in row-major order: where they lie, if they are f32 on the host.
pub(crate) fn with_numbers<T>(
    tensor: &Tensor<2>,
    read: impl FnOnce(&[f32]) -> Result<T, Error>,
) -> Result<T, Error> {
    let view = (tensor.dtype() == DType::F32).then(|| HostView::read(tensor)).transpose()?;
    match view.as_ref().and_then(|view| bytemuck::try_cast_slice(view.as_bytes()?).ok()) {
        Some(numbers) => read(numbers),
        None => {
            let failure = |error| kindling_tensor::Error::Download(format!("{error}"));
            read(&tensor.clone().try_into_vec_as().map_err(failure)?)
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("genes", &self.genes).field("width", &self.width).finish()
    }
}
