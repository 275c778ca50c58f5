//! Moves tokens between tensors: by our own threads on the host, by burn on any other device.

use std::ops::Range;

use burn::tensor::{Tensor, s};
use kindling_tensor::{HostView, check_fits};

use crate::kv::{Checked, TOKENS};
use crate::planes::{self, Piece};
use crate::{Error, Kv};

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
            None => {
                let first = side(pieces[0]);
                let numbers: usize = tensors().map(|tensor| tensor.shape().num_elements()).sum();
                check_fits(&first.device(), &[numbers], first.dtype())?;
                Ok(Tensor::cat(tensors().cloned().collect(), TOKENS))
            }
        }
    };
    match pieces {
        [] => Err(Error::Empty),
        [only] => Ok((*only).clone()),
        _ => Ok(Kv { keys: join(|kv| &kv.keys)?, values: join(|kv| &kv.values)? }),
    }
}

fn join_on_host(views: &[HostView<4>], beside: &Tensor<4>) -> Result<Tensor<4>, Error> {
    let (dtype, [layers, heads, _, dim]) = (views[0].dtype(), views[0].shape());
    let tokens = views.iter().map(|view| view.shape()[TOKENS]).sum();
    let pieces: Vec<_> =
        views.iter().map(|view| Piece::of_view(view, 0..view.shape()[TOKENS])).collect();
    planes::to_tensor([layers, heads, tokens, dim], dtype, &pieces, &beside.device())
}
