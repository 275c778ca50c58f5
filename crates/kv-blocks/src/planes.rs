//! The one copy on the host: runs of tokens, from and to `[layers, kv_heads, tokens, dim]`.
//!
//! A plane is the `[tokens, dim]` matrix of one head in one layer.

use std::ops::Range;

use burn::tensor::{Device, Tensor};
use kindling_tensor::{Buffer, Copier, FloatType, HostView};

use crate::kv::TOKENS;
use crate::quant::Format;
use crate::{Error, parallel};

/// Less than this is copied sooner than another thread wakes.
const BYTES_PER_TASK: usize = 1 << 20;
/// Planes that a task copies together, so that a one-token piece is read in long runs.
const PLANES_PER_TASK: usize = 8;

/// Some tokens of every plane.
pub(crate) struct Piece<'a> {
    source: Source<'a>,
    tokens: Range<usize>,
}

enum Source<'a> {
    /// Whole planes of so many tokens, one after another.
    Dense(&'a [u8], usize),
    Strided(&'a HostView<4>),
    /// Quantised planes, one after another. A piece of these starts at their first token.
    Quantized(&'a [u8], Format),
}

impl<'a> Piece<'a> {
    pub(crate) fn of_view(view: &'a HostView<4>, tokens: Range<usize>) -> Self {
        let dense = view.as_bytes().map(|bytes| Source::Dense(bytes, view.shape()[TOKENS]));
        Self { source: dense.unwrap_or(Source::Strided(view)), tokens }
    }

    /// All its bytes, if they lie side by side and are few, as those of a decoded token do.
    pub(crate) fn as_short_run(&self) -> Option<&'a [u8]> {
        let Source::Dense(bytes, tokens) = self.source else { return None };
        (tokens == self.tokens.len() && bytes.len() < BYTES_PER_TASK).then_some(bytes)
    }

    pub(crate) fn of_quantized(bytes: &'a [u8], format: Format, tokens: usize) -> Self {
        Self { source: Source::Quantized(bytes, format), tokens: 0..tokens }
    }

    pub(crate) fn of_planes(
        bytes: &'a [u8],
        tokens_per_plane: usize,
        tokens: Range<usize>,
    ) -> Self {
        Self { source: Source::Dense(bytes, tokens_per_plane), tokens }
    }
}

/// `pieces` end to end, which make up `shape`.
pub(crate) fn to_tensor(
    shape: [usize; 4],
    dtype: FloatType,
    pieces: &[Piece<'_>],
    device: &Device,
) -> Result<Tensor<4>, Error> {
    let mut buffer = Buffer::for_shape(&shape, dtype)?;
    fill(&mut buffer, shape, 0, pieces);
    Ok(buffer.into_tensor(shape, dtype, device)?)
}

/// Writes `pieces` end to end into the row-major `out` of `shape`, from token `first` on.
pub(crate) fn fill(out: &mut [u8], shape: [usize; 4], first: usize, pieces: &[Piece<'_>]) {
    fill_and_inspect(out, shape, first, pieces, |_| {});
}

/// [`fill`], which shows `inspect` all that it writes, in runs that are in the processor's cache.
pub(crate) fn fill_and_inspect(
    out: &mut [u8],
    shape: [usize; 4],
    first: usize,
    pieces: &[Piece<'_>],
    inspect: impl Fn(&[u8]) + Sync,
) {
    let [layers, heads, tokens, _] = shape;
    let plane_bytes = out.len() / (layers * heads);
    let token_bytes = plane_bytes / tokens;
    let copied_per_plane =
        token_bytes * pieces.iter().map(|piece| piece.tokens.len()).sum::<usize>();
    let planes_per_task = PLANES_PER_TASK
        .min((layers * heads).div_ceil(rayon::current_num_threads()))
        .max(BYTES_PER_TASK.div_ceil(copied_per_plane.max(1)));
    let copier = Copier::for_output(copied_per_plane * layers * heads);

    let task = |(task, planes): (usize, &mut [u8])| {
        let mut unfilled: Vec<_> = planes
            .chunks_exact_mut(plane_bytes)
            .map(|plane| &mut plane[first * token_bytes..])
            .collect();
        let mut runs = Vec::with_capacity(unfilled.len() * pieces.len());
        for Piece { source, tokens } in pieces {
            let bytes = tokens.start * token_bytes..tokens.end * token_bytes;
            for (plane, rest) in (task * planes_per_task..).zip(&mut unfilled) {
                let to =
                    rest.split_off_mut(..bytes.len()).expect("a plane has room for every piece");
                match source {
                    Source::Dense(all, tokens) => {
                        runs.push((&all[plane * tokens * token_bytes..][bytes.clone()], to))
                    }
                    Source::Quantized(all, format) => {
                        format.decode(&all[plane * format.plane_bytes()..], copier, to);
                        inspect(to);
                    }
                    Source::Strided(view) => match view.bytes_at(&[plane / heads, plane % heads]) {
                        Some(whole) => runs.push((&whole[bytes.clone()], to)),
                        None => {
                            for (token, row) in tokens.clone().zip(to.chunks_exact_mut(token_bytes))
                            {
                                view.copy_to(&[plane / heads, plane % heads, token], row);
                            }
                            inspect(to);
                        }
                    },
                }
            }
        }
        copier.copy(runs.into_iter().inspect(|(from, _)| inspect(from)));
    };
    let task_bytes = planes_per_task.min(layers * heads) * plane_bytes;
    parallel::for_each(out.chunks_mut(task_bytes).enumerate(), task);
}
