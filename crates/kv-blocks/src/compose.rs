//! A context put together from blocks that were computed apart.

use burn::tensor::Device;
use kindling_tensor::{Buffer, HostView};

use crate::planes::{self, Piece};
use crate::{Error, Kv, Rope, parallel};

/// The KV of a run of tokens, and the position that its first token had when that was computed.
#[derive(Clone, Debug)]
pub struct Passage {
    /// Its keys and values.
    pub kv: Kv,
    /// That position.
    pub position: usize,
}

/// Passages end to end from position 0, with their keys turned to their new positions.
///
/// The first layer is what a prefill gives. Deeper layers are an approximation, as no passage has
/// attended to those now before it. No store takes this type. Do not give its tensors to one, nor any KV
/// that was computed after them: they would be served as an exact prefix.
#[derive(Clone, Debug)]
pub struct ApproximateContext(Kv);

impl ApproximateContext {
    /// Passages of one geometry, in any order, on `device`.
    pub fn compose(passages: &[Passage], rope: &Rope, device: &Device) -> Result<Self, Error> {
        let geometry = passages.first().ok_or(Error::Empty)?.kv.geometry()?;
        rope.check(geometry)?;
        let view = |passage: &Passage| match passage.kv.geometry()? {
            found if found != geometry => Err(Error::WrongGeometry { expected: geometry, found }),
            _ if passage.kv.tokens() == 0 => Err(Error::Empty),
            _ => Ok([HostView::read(&passage.kv.keys)?, HostView::read(&passage.kv.values)?]),
        };
        let (views, mut tokens) = (passages.iter().map(view).collect::<Result<Vec<_>, _>>()?, 0);
        let moves = passages.iter().map(|passage| {
            let (start, len) = (tokens, passage.kv.tokens());
            tokens += len;
            (
                len,
                (start != passage.position)
                    .then(|| rope.turn(start as f64 - passage.position as f64)),
            )
        });
        let moves: Vec<_> = moves.collect();

        let side = |side: usize| {
            let (shape @ [.., dim], dtype) = (geometry.shapes(tokens)[side], geometry.dtype);
            let pieces: Vec<_> = views
                .iter()
                .zip(&moves)
                .map(|(views, (len, _))| Piece::of_view(&views[side], 0..*len))
                .collect();
            let mut buffer = Buffer::for_shape(&shape, dtype)?;
            planes::fill(&mut buffer, shape, 0, &pieces);
            let turned = if side == rope.side { &mut buffer[..] } else { &mut [] };
            parallel::for_each_with_scratch(
                turned.chunks_mut(tokens * dim * dtype.size()),
                |numbers: &mut Vec<f32>, mut plane| {
                    for (len, turn) in &moves {
                        let rows =
                            plane.split_off_mut(..len * dim * dtype.size()).unwrap_or_default();
                        let Some(turn) = turn else { continue };
                        numbers.resize(len * dim, 0.0);
                        dtype.widen(rows, numbers);
                        numbers.chunks_exact_mut(dim).for_each(turn);
                        dtype.narrow(numbers, rows);
                    }
                },
            );
            Ok::<_, Error>(buffer.into_tensor(shape, dtype, device)?)
        };
        Ok(Self(Kv { keys: side(0)?, values: side(1)? }))
    }

    /// How many tokens it stands for, and so the next token's position.
    pub fn tokens(&self) -> usize {
        self.0.tokens()
    }

    /// The keys and values, for a decoder's own cache.
    pub fn approximate_kv(&self) -> &Kv {
        &self.0
    }
}
