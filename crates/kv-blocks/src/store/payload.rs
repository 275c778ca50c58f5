use std::ops::Range;

use burn::tensor::Device;
use kindling_tensor::Buffer;

use crate::planes::{self, Piece};
use crate::{Error, Geometry, Kv};

/// The keys and values of one block, row-major on the host. The last block of a sequence has a
/// whole block's room, and only the sequence knows how much of it is filled.
pub(super) struct Payload {
    pub(super) sides: [Buffer; 2],
    /// Those that were written, which sequences share instead of copying the whole context.
    pub(super) tokens: Vec<u32>,
    pub(super) geometry: Geometry,
    pub(super) block_size: usize,
}

impl Payload {
    pub(super) fn unfilled(geometry: Geometry, block_size: usize) -> Result<Self, Error> {
        let [keys, values] =
            geometry.shapes(block_size).map(|shape| Buffer::for_shape(&shape, geometry.dtype));
        Ok(Self { sides: [keys?, values?], tokens: Vec::new(), geometry, block_size })
    }

    pub(super) fn bytes(&self) -> u64 {
        (self.sides[0].len() + self.sides[1].len()) as u64
    }

    /// Writes tokens with their keys and values, from position `first` on.
    pub(super) fn write(&mut self, first: usize, tokens: &[u32], pieces: [Piece<'_>; 2]) {
        self.tokens.truncate(first);
        self.tokens.extend_from_slice(tokens);
        for ((side, shape), piece) in
            self.sides.iter_mut().zip(self.geometry.shapes(self.block_size)).zip(pieces)
        {
            planes::fill(side, shape, first, &[piece]);
        }
    }

    /// The first `tokens` of some layers.
    pub(super) fn pieces(&self, layers: Range<usize>, tokens: usize) -> [Piece<'_>; 2] {
        self.sides.each_ref().map(|side| {
            let layer_bytes = side.len() / self.geometry.layers;
            Piece::of_planes(
                &side[layers.start * layer_bytes..layers.end * layer_bytes],
                self.block_size,
                0..tokens,
            )
        })
    }
}

/// Some layers of the first `tokens` tokens of `blocks`, which has that many, as tensors.
pub(super) fn assemble(
    blocks: &[&Payload],
    layers: Range<usize>,
    tokens: usize,
    device: &Device,
) -> Result<Kv, Error> {
    let Payload { geometry, block_size, .. } = **blocks.first().ok_or(Error::Empty)?;
    let used = blocks.iter().enumerate().map(|(index, block)| {
        block.pieces(layers.clone(), block_size.min(tokens - index * block_size))
    });
    let (keys, values): (Vec<_>, Vec<_>) = used.map(<(_, _)>::from).unzip();
    let [key_shape, value_shape] = Geometry { layers: layers.len(), ..geometry }.shapes(tokens);
    let tensor = |shape, pieces: Vec<_>| planes::to_tensor(shape, geometry.dtype, &pieces, device);
    Ok(Kv { keys: tensor(key_shape, keys)?, values: tensor(value_shape, values)? })
}
