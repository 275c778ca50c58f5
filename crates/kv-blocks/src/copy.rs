//! Moves tokens between tensors: by our own threads on the host, by burn on any other device.

use std::ops::Range;

use burn::tensor::{Tensor, s};
use kindling_tensor::{Buffer, Copier, HostView};
use rayon::prelude::*;

use crate::kv::{Checked, TOKENS};
use crate::{Error, Kv};

/// Less than this is copied sooner than another thread wakes.
const BYTES_PER_TASK: usize = 1 << 20;
/// Planes that a task copies together, so that a one-token piece is read in long runs.
const PLANES_PER_TASK: usize = 8;

/// Whether reading `kv` takes no help from its device.
pub(crate) fn is_on_host(kv: &Kv) -> bool {
    HostView::in_place(&kv.keys).is_some()
}

/// Some tokens of `kv`, in tensors that keep no other memory and no autodiff graph alive.
pub(crate) fn cut(source: &Checked<'_>, tokens: Range<usize>) -> Result<Kv, Error> {
    let cut = |whole: &Tensor<4>| {
        let mut part = match (whole.is_autodiff(), source.device.is_autodiff()) {
            (true, true) => whole.clone().detach().set_require_grad(false),
            (true, false) => whole.clone().without_autodiff(),
            (false, true) => whole.clone().autodiff(),
            (false, false) => whole.clone(),
        };
        if tokens.len() < source.tokens {
            part = part.narrow(TOKENS, tokens.start, tokens.len());
        }
        match HostView::in_place(&part) {
            Some(view) if view.is_compact() => Ok(part),
            Some(view) => join_on_host(&[view], &part),
            // A device does not tell whether a tensor is a view of a larger one.
            None => {
                let fresh = Tensor::empty(part.dims(), (&part.device(), part.dtype()));
                Ok(fresh.slice_assign(s![..], part))
            }
        }
    };
    Ok(Kv { keys: cut(&source.kv.keys)?, values: cut(&source.kv.values)? })
}

/// The tokens of all `pieces`, which are of one geometry and device, end to end.
pub(crate) fn join(pieces: &[&Kv]) -> Result<Kv, Error> {
    let join = |side: fn(&Kv) -> &Tensor<4>| {
        let tensors = || pieces.iter().map(|piece| side(piece));
        match tensors().map(HostView::in_place).collect::<Option<Vec<_>>>() {
            Some(views) => join_on_host(&views, side(pieces[0])),
            None => Ok(Tensor::cat(tensors().cloned().collect(), TOKENS)),
        }
    };
    match pieces {
        [] => Err(Error::Empty),
        [only] => Ok((*only).clone()),
        _ => Ok(Kv { keys: join(|kv| &kv.keys)?, values: join(|kv| &kv.values)? }),
    }
}

/// A plane is the `[tokens, dim]` matrix of one head in one layer.
fn join_on_host(views: &[HostView<4>], beside: &Tensor<4>) -> Result<Tensor<4>, Error> {
    let (dtype, [layers, heads, _, dim]) = (views[0].dtype(), views[0].shape());
    let tokens = views.iter().map(|view| view.shape()[TOKENS]).sum();
    let shape = [layers, heads, tokens, dim];
    let mut buffer = Buffer::for_shape(&shape, dtype)?;

    let token_bytes = dim * dtype.size();
    let plane_bytes = tokens * token_bytes;
    let planes_per_task = PLANES_PER_TASK
        .min((layers * heads).div_ceil(rayon::current_num_threads()))
        .max(BYTES_PER_TASK.div_ceil(plane_bytes));
    let copier = Copier::for_output(buffer.len());
    let fill = |(task, planes): (usize, &mut [u8])| {
        let mut unfilled: Vec<_> = planes.chunks_exact_mut(plane_bytes).collect();
        let mut runs = Vec::with_capacity(unfilled.len());
        for view in views {
            let run = view.shape()[TOKENS] * token_bytes;
            for (plane, rest) in (task * planes_per_task..).zip(&mut unfilled) {
                let to = rest.split_off_mut(..run).expect("a plane has room for every piece");
                let index = [plane / heads, plane % heads];
                match view.bytes_at(&index) {
                    Some(from) => runs.push((from, to)),
                    None => view.copy_to(&index, to),
                }
            }
        }
        copier.copy(runs);
    };
    if planes_per_task >= layers * heads {
        fill((0, &mut buffer));
    } else {
        buffer.par_chunks_mut(planes_per_task * plane_bytes).enumerate().for_each(fill);
    }
    Ok(buffer.into_tensor(shape, dtype, &beside.device())?)
}
