//! The KV that a caller gives, checked and on the host.

use std::ops::Range;

use burn::tensor::Tensor;
use kindling_tensor::{Buffer, HostView};

use crate::planes::Piece;
use crate::{Error, FloatType, Geometry, Kv};

pub(super) struct Input {
    keys: Side,
    values: Side,
    tokens: usize,
}

enum Side {
    AsGiven(HostView<4>),
    /// Row-major, rounded from f32 to the model's type.
    Rounded(Buffer),
}

impl Input {
    /// `kv`, if it has the `expected` geometry and so many tokens. A device that lacks the model's type
    /// is given f32 by a restore, and so may give f32 back.
    pub(super) fn new(kv: &Kv, expected: Geometry, tokens: usize) -> Result<Self, Error> {
        let checked = kv.checked()?;
        let found = checked.geometry;
        if found != expected && found != expected.on(&checked.device) {
            return Err(Error::WrongGeometry { expected, found });
        }
        if checked.tokens != tokens {
            return Err(Error::WrongTokenCount { expected: tokens, found: checked.tokens });
        }
        let keys = Side::new(&kv.keys, expected.dtype)?;
        let values = Side::new(&kv.values, expected.dtype)?;
        Ok(Self { keys, values, tokens })
    }

    /// The keys and the values of some of its tokens.
    pub(super) fn pieces(&self, tokens: Range<usize>) -> [Piece<'_>; 2] {
        [&self.keys, &self.values].map(|side| match side {
            Side::AsGiven(view) => Piece::of_view(view, tokens.clone()),
            Side::Rounded(bytes) => Piece::of_planes(bytes, self.tokens, tokens.clone()),
        })
    }
}

impl Side {
    fn new(tensor: &Tensor<4>, dtype: FloatType) -> Result<Self, Error> {
        let view = HostView::read(tensor)?;
        if view.dtype() == dtype {
            return Ok(Self::AsGiven(view));
        }
        let mut wide = Buffer::for_shape(&view.shape(), FloatType::F32)?;
        view.copy_to(&[], &mut wide);
        let mut rounded = Buffer::for_shape(&view.shape(), dtype)?;
        dtype.narrow(bytemuck::cast_slice(&wide), &mut rounded);
        Ok(Self::Rounded(rounded))
    }
}
