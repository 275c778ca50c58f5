use std::fmt;
use std::sync::Arc;

use burn::tensor::Tensor;
use kindling_tensor::Buffer;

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
        let genes = values.len() / width;
        let mut buffer = Buffer::new(width.div_ceil(TILE) * genes * size_of::<Tile>())?;
        let tiles: &mut [Tile] = bytemuck::cast_slice_mut(&mut buffer);
        for (gene, row) in values.chunks_exact(width).enumerate() {
            for (tile, part) in row.chunks(TILE).enumerate() {
                let (used, padding) = tiles[tile * genes + gene].split_at_mut(part.len());
                used.copy_from_slice(part);
                padding.fill(0.0);
            }
        }
        Ok(Self { tiles: Arc::new(buffer), genes, width })
    }

    /// A copy of a `[genes, width]` tensor, as f32. No gradient flows back to it.
    pub fn from_tensor(tensor: &Tensor<2>) -> Result<Self, Error> {
        let values = tensor.clone().try_into_vec_as::<f32>();
        let values = values.map_err(|error| kindling_tensor::Error::Download(error.to_string()))?;
        Self::new(&values, tensor.dims()[1])
    }

    /// Rows in the table.
    pub fn genes(&self) -> usize {
        self.genes
    }

    /// Numbers in a row, and so in a feature.
    pub fn width(&self) -> usize {
        self.width
    }

    /// For each tile of columns, that part of every gene's row.
    pub(crate) fn tiles(&self) -> impl Iterator<Item = &[Tile]> {
        bytemuck::cast_slice(&self.tiles).chunks_exact(self.genes)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Table").field("genes", &self.genes).field("width", &self.width).finish()
    }
}
