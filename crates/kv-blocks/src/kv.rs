use std::fmt;

use burn::tensor::{Device, Tensor};

use crate::{Error, FloatType};

/// The axis of `[layers, kv_heads, tokens, dim]` that blocks are cut along.
pub(crate) const TOKENS: usize = 2;

/// Keys and values for a run of tokens, each `[layers, kv_heads, tokens, dim]`.
///
/// They share a device, an element type and the first three sizes. Their widths may differ.
#[derive(Clone, Debug)]
pub struct Kv {
    /// The keys.
    pub keys: Tensor<4>,
    /// The values.
    pub values: Tensor<4>,
}

impl Kv {
    /// How many tokens the keys cover.
    pub fn tokens(&self) -> usize {
        self.keys.dims()[TOKENS]
    }

    /// The sizes and type of one token, or why the tensors do not belong together.
    pub fn geometry(&self) -> Result<Geometry, Error> {
        self.checked().map(|checked| checked.geometry)
    }

    pub(crate) fn checked(&self) -> Result<Checked<'_>, Error> {
        let (keys, values) = (self.keys.dims(), self.values.dims());
        if keys[..3] != values[..3] {
            return Err(Error::ShapesDisagree { keys, values });
        }
        for shape @ [layers, kv_heads, _, dim] in [keys, values] {
            if layers == 0 || kv_heads == 0 || dim == 0 {
                return Err(Error::EmptyAxis { shape });
            }
        }
        let dtype = self.keys.dtype();
        if dtype != self.values.dtype() {
            return Err(Error::TypesDisagree { keys: dtype, values: self.values.dtype() });
        }
        let device = self.keys.device();
        expect_device(&device, &self.values.device())?;
        let [layers, kv_heads, tokens, key_dim] = keys;
        let geometry =
            Geometry { layers, kv_heads, key_dim, value_dim: values[3], dtype: dtype.try_into()? };
        Ok(Checked { kv: self, geometry, tokens, device })
    }
}

/// Tensors that belong together, with what burn said about them: asking is most of a short call.
pub(crate) struct Checked<'a> {
    pub(crate) kv: &'a Kv,
    pub(crate) geometry: Geometry,
    pub(crate) tokens: usize,
    pub(crate) device: Device,
}

pub(crate) fn expect_device(expected: &Device, found: &Device) -> Result<(), Error> {
    if expected == found {
        return Ok(());
    }
    Err(Error::WrongDevice { expected: format!("{expected:?}"), found: format!("{found:?}") })
}

/// What a model keeps for each token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Geometry {
    /// Layers that have a cache.
    pub layers: usize,
    /// Key-value heads in a layer.
    pub kv_heads: usize,
    /// The width of a head's key.
    pub key_dim: usize,
    /// The width of a head's value.
    pub value_dim: usize,
    /// The element type of both.
    pub dtype: FloatType,
}

impl Geometry {
    /// The shapes of the keys and of the values of so many tokens.
    pub fn shapes(&self, tokens: usize) -> [[usize; 4]; 2] {
        [self.key_dim, self.value_dim].map(|dim| [self.layers, self.kv_heads, tokens, dim])
    }

    /// As tensors on `device` have it: in f32 if that lacks the element type.
    pub(crate) fn on(self, device: &Device) -> Self {
        if device.supports_dtype(self.dtype) {
            self
        } else {
            Self { dtype: FloatType::F32, ..self }
        }
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { layers, kv_heads, key_dim, value_dim, dtype } = self;
        write!(
            f,
            "{layers} layers x {kv_heads} heads x {key_dim} (keys), {value_dim} (values) in {dtype}"
        )
    }
}
