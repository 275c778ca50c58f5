use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use burn::tensor::Device;
use kindling_tensor::Buffer;

use super::recall::Recall;
use crate::eng::{self, Decoded};
use crate::finite::all_finite;
use crate::planes::{self, Piece};
use crate::quant::Format;
use crate::retrieval::fingerprint;
use crate::{Error, Geometry, Identity, Kv, Precision, key};

/// What a store expects of one model's blocks.
#[derive(Clone, Copy)]
pub(super) struct BlockKind {
    pub(super) geometry: Geometry,
    pub(super) block_size: usize,
    pub(super) precision: Precision,
}

impl BlockKind {
    /// No file of such a block is longer.
    pub(super) fn longest_file(self) -> u64 {
        // A quantised block of few tokens is larger than a lossless one.
        let shapes = self.geometry.shapes(self.block_size + 64);
        let numbers: usize = shapes.iter().map(|shape| shape.iter().product::<usize>()).sum();
        4 * numbers as u64 + eng::MAX_HEADER_BYTES as u64
    }
}

/// The keys and values of one block, on the host: row-major, or as quantised planes. The last block of a sequence has a
/// whole block's room, and only the sequence knows how much of it is filled.
pub(super) struct Payload {
    pub(super) sides: [Buffer; 2],
    /// Those that were written, which sequences share instead of copying the whole context.
    pub(super) tokens: Vec<u32>,
    pub(super) geometry: Geometry,
    pub(super) block_size: usize,
    pub(super) precision: Precision,
    pub(super) recall: Option<Arc<Recall>>,
    /// Whether NaN or infinity was ever written to it. It may have been overwritten since.
    was_given_non_finite: bool,
    /// False once its tokens may have been quantised, as a second time would add to their error.
    may_quantize: bool,
}

impl Payload {
    pub(super) fn unfilled(geometry: Geometry, block_size: usize) -> Result<Self, Error> {
        let [keys, values] =
            geometry.shapes(block_size).map(|shape| Buffer::for_shape(&shape, geometry.dtype));
        Ok(Self {
            sides: [keys?, values?],
            tokens: Vec::new(),
            geometry,
            block_size,
            precision: Precision::Lossless,
            recall: None,
            was_given_non_finite: false,
            may_quantize: true,
        })
    }

    /// A lossless block with the first `tokens` of this one.
    pub(super) fn copy(&self, tokens: usize) -> Result<Self, Error> {
        let mut copy = Self::unfilled(self.geometry, self.block_size)?;
        copy.write(0, &self.tokens[..tokens], self.pieces(0..self.geometry.layers, tokens));
        copy.may_quantize = self.may_quantize;
        Ok(copy)
    }

    /// `None` unless the file is a block of this kind. Without `tokens`, it must have its own.
    pub(super) fn of_file(
        Decoded { summary, sides, .. }: Decoded,
        tokens: Option<&[u32]>,
        kind: BlockKind,
    ) -> Option<Self> {
        let BlockKind { geometry, block_size, .. } = kind;
        let precision = summary.precision;
        let tokens = tokens.map(Into::into).or_else(|| Recall::tokens(&summary.metadata))?;
        let is_ours = (summary.geometry, summary.tokens) == (geometry, block_size)
            && [Precision::Lossless, kind.precision].contains(&precision);
        is_ours.then(|| Self {
            sides,
            tokens,
            geometry,
            block_size,
            precision,
            recall: Recall::read(&summary.metadata).map(Arc::new),
            was_given_non_finite: false,
            may_quantize: false,
        })
    }

    /// Whether a block that has just been filled holds no NaN or infinity.
    pub(super) fn is_finite(&self) -> bool {
        !self.was_given_non_finite
            || self.sides.iter().all(|side| all_finite(side, self.geometry.dtype))
    }

    /// Whether two full blocks would be restored to the same bits.
    pub(super) fn has_same_numbers(&self, other: &Self) -> bool {
        self.precision == other.precision
            && self.sides.iter().zip(&other.sides).all(|(ours, theirs)| ours[..] == theirs[..])
    }

    /// Makes a block that has just been filled what the store keeps.
    pub(super) fn seal(
        &mut self,
        identity: &Identity,
        depth: usize,
        has_media: bool,
        precision: Precision,
    ) {
        // A medium is whole in no block, and its placeholders would not say which it is.
        self.recall = identity.retrieval.as_ref().filter(|_| !has_media).and_then(|rope| {
            let fingerprint =
                fingerprint(&self.sides[0], self.geometry, depth * self.block_size, rope)?;
            Some(Arc::new(Recall {
                scope: key::root(identity, self.block_size),
                depth,
                fingerprint,
            }))
        });
        // One that cannot be quantised stays lossless.
        if precision != Precision::Lossless
            && self.may_quantize
            && let [Ok(Some(keys)), Ok(Some(values))] =
                [0, 1].map(|side| self.format(side, precision).quantize(&self.sides[side]))
        {
            (self.sides, self.precision) = ([keys, values], precision);
        }
        self.may_quantize = false;
    }

    fn format(&self, side: usize, precision: Precision) -> Format {
        let Geometry { key_dim, value_dim, dtype, .. } = self.geometry;
        Format { precision, tokens: self.block_size, dim: [key_dim, value_dim][side], dtype }
    }

    pub(super) fn bytes(&self) -> u64 {
        (self.sides[0].len() + self.sides[1].len()) as u64
    }

    /// Writes tokens with their keys and values, from position `first` on.
    pub(super) fn write(&mut self, first: usize, tokens: &[u32], pieces: [Piece<'_>; 2]) {
        self.tokens.truncate(first);
        self.tokens.extend_from_slice(tokens);
        let dtype = self.geometry.dtype;
        let has_non_finite = AtomicBool::new(self.was_given_non_finite);
        let inspect = |numbers: &[u8]| {
            if !all_finite(numbers, dtype) {
                has_non_finite.store(true, Ordering::Relaxed);
            }
        };
        for ((side, shape), piece) in
            self.sides.iter_mut().zip(self.geometry.shapes(self.block_size)).zip(pieces)
        {
            if let Some(numbers) = piece.as_short_run() {
                inspect(numbers);
                planes::fill(side, shape, first, &[piece]);
            } else {
                planes::fill_and_inspect(side, shape, first, &[piece], inspect);
            }
        }
        self.was_given_non_finite = has_non_finite.into_inner();
    }

    /// The first `tokens` of some layers.
    pub(super) fn pieces(&self, layers: Range<usize>, tokens: usize) -> [Piece<'_>; 2] {
        [0, 1].map(|side| {
            let layer_bytes = self.sides[side].len() / self.geometry.layers;
            let bytes = &self.sides[side][layers.start * layer_bytes..layers.end * layer_bytes];
            match self.precision {
                Precision::Lossless => Piece::of_planes(bytes, self.block_size, 0..tokens),
                precision => Piece::of_quantized(bytes, self.format(side, precision), tokens),
            }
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
