//! From a sequence's blocks to tensors.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::{Device, Tensor};

use super::Sequence;
use crate::store::payload;
use crate::{Error, Geometry, Kv};

impl Sequence {
    /// Its keys and values on `device`; `None` if it is empty. A device that lacks the model's
    /// element type gets f32.
    pub fn kv(&self, device: &Device) -> Result<Option<Kv>, Error> {
        (!self.is_empty())
            .then(|| self.layers(0..self.identity.geometry.layers, device))
            .transpose()
    }

    /// Writes one layer over the first tokens of a decoder's own cache, in place if that is not shared.
    ///
    /// `cache` is `[1, kv_heads, capacity, dim]` for that layer alone, or has every layer.
    pub fn restore_layer(&self, layer: usize, cache: &mut Kv) -> Result<(), Error> {
        let (checked, expected) = (cache.checked()?, self.identity.geometry);
        if layer >= expected.layers {
            return Err(Error::NoSuchLayer { layer, layers: expected.layers });
        }
        let (found, device) = (checked.geometry, checked.device);
        let layers = if found.layers == 1 { 1 } else { expected.layers };
        let expected = Geometry { layers, ..expected.on(&device) };
        if found != expected {
            return Err(Error::WrongGeometry { expected, found });
        }
        if checked.tokens < self.len() {
            return Err(Error::CacheTooShort { capacity: checked.tokens, tokens: self.len() });
        }
        if !self.is_empty() {
            let (Kv { keys, values }, at) =
                (self.layers(layer..layer + 1, &device)?, layer.min(found.layers - 1));
            let write = |whole: &mut Tensor<4>, part: Tensor<4>| {
                let [_, heads, tokens, dim] = part.dims();
                whole.inplace(|whole| {
                    whole.slice_assign([at..at + 1, 0..heads, 0..tokens, 0..dim], part)
                });
            };
            write(&mut cache.keys, keys);
            write(&mut cache.values, values);
        }
        Ok(())
    }

    fn layers(&self, layers: Range<usize>, device: &Device) -> Result<Kv, Error> {
        let blocks: Vec<_> = self.payloads.iter().map(Arc::as_ref).collect();
        self.store
            .stats()
            .time_to_retrieve
            .time(|| payload::assemble(&blocks, layers, self.len(), device))
    }
}
