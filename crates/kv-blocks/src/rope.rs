use std::sync::Arc;

use crate::{Error, Geometry};

/// Which two channels turn together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    /// Channel i with i + n, of the 2 n that turn: Llama, Qwen, GPT-NeoX.
    HalfSplit,
    /// Channel 2 i with 2 i + 1: GPT-J, GLM, Cohere.
    Interleaved,
}

/// How a model turns its keys by their positions, the same in every layer.
#[derive(Clone, Debug, PartialEq)]
pub struct Rope {
    pub(crate) pairing: Pairing,
    pub(crate) frequencies: Arc<[f64]>,
    /// 0 for keys, 1 for values.
    pub(crate) side: usize,
}

// Frequencies are finite.
impl Eq for Rope {}

impl Rope {
    /// The usual frequencies, for the first `channels` of each key: all of them, or fewer for partial rotary.
    pub fn new(pairing: Pairing, theta: f64, channels: usize) -> Result<Self, Error> {
        if !channels.is_multiple_of(2) || channels > 1 << 14 || theta.is_nan() || theta <= 0.0 {
            return Err(Error::BadSetting(
                "rotary positions need a theta above 0 and an even number of channels",
            ));
        }
        Self::with_frequencies(
            pairing,
            (0..channels / 2).map(|pair| theta.powf(-2.0 * pair as f64 / channels as f64)),
        )
    }

    /// Radians a position for each pair, as after YaRN's or Llama 3's scaling. With none, nothing turns.
    pub fn with_frequencies(
        pairing: Pairing,
        frequencies: impl IntoIterator<Item = f64>,
    ) -> Result<Self, Error> {
        let frequencies: Arc<[f64]> = frequencies.into_iter().collect();
        if frequencies.iter().any(|frequency| !frequency.is_finite()) {
            return Err(Error::BadSetting("a rotary frequency is NaN or infinite"));
        }
        Ok(Self { pairing, frequencies, side: 0 })
    }

    /// The same for MLA, whose rotary part is stored as the values.
    #[must_use]
    pub fn in_values(self) -> Self {
        Self { side: 1, ..self }
    }

    pub(crate) fn check(&self, geometry: Geometry) -> Result<(), Error> {
        let fits = 2 * self.frequencies.len() <= [geometry.key_dim, geometry.value_dim][self.side];
        if fits {
            Ok(())
        } else {
            Err(Error::BadSetting("the rotary channels are more than a head has"))
        }
    }

    /// A function that moves one head's row by so many positions.
    pub(crate) fn turn(&self, positions: f64) -> impl Fn(&mut [f32]) + Sync + use<> {
        let waves = self.frequencies.iter().map(|frequency| (frequency * positions).sin_cos());
        let (waves, pairing): (Vec<_>, _) =
            (waves.map(|(sin, cos)| (sin as f32, cos as f32)).collect(), self.pairing);
        let turn = |x: &mut f32, y: &mut f32, &(sin, cos): &(f32, f32)| {
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin)
        };
        move |row| match pairing {
            Pairing::HalfSplit => {
                let (low, high) = row.split_at_mut(waves.len());
                low.iter_mut().zip(high).zip(&waves).for_each(|((x, y), wave)| turn(x, y, wave));
            }
            Pairing::Interleaved => row
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&waves)
                .for_each(|([x, y], wave)| turn(x, y, wave)),
        }
    }
}
