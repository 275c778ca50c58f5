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
#[derive(Clone, Debug)]
pub struct Rope {
    pub(crate) pairing: Pairing,
    pub(crate) frequencies: Arc<[f64]>,
    /// 0 for keys, 1 for values.
    pub(crate) side: usize,
    /// Whether [`Self::new`] made the frequencies, which then have no scaling.
    is_unscaled: bool,
}

impl PartialEq for Rope {
    fn eq(&self, other: &Self) -> bool {
        self.pairing == other.pairing
            && self.frequencies == other.frequencies
            && self.side == other.side
    }
}

// Frequencies are finite.
impl Eq for Rope {}

/// What a model's identity tells of its rotary frequencies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ModelFrequencies {
    Unknown,
    Usual { theta: f64 },
    Scaled { theta: f64 },
}

// A theta is never NaN.
impl Eq for ModelFrequencies {}

/// With so many pairs, every fixed scaling keeps the ratio of the first two frequencies.
const PAIRS_OF_A_REAL_HEAD: usize = 16;

fn usual_frequency(theta: f64, channels: usize, pair: usize) -> f64 {
    theta.powf(-2.0 * pair as f64 / channels as f64)
}

/// Close enough for frequencies that were computed in f32.
fn is_near(found: f64, expected: f64) -> bool {
    (found - expected).abs() <= 1e-4 * expected
}

impl Rope {
    /// The usual frequencies, for the first `channels` of each key: all of them, or fewer for partial rotary.
    pub fn new(pairing: Pairing, theta: f64, channels: usize) -> Result<Self, Error> {
        if !channels.is_multiple_of(2) || channels > 1 << 14 || theta.is_nan() || theta <= 0.0 {
            return Err(Error::BadSetting(
                "rotary positions need a theta above 0 and an even number of channels",
            ));
        }
        let frequencies = (0..channels / 2).map(|pair| usual_frequency(theta, channels, pair));
        Ok(Self { is_unscaled: true, ..Self::with_frequencies(pairing, frequencies)? })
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
        Ok(Self { pairing, frequencies, side: 0, is_unscaled: false })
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

    /// Fails if a model with such frequencies cannot turn its keys this way.
    pub(crate) fn check_frequencies(
        &self,
        model: ModelFrequencies,
        geometry: Geometry,
    ) -> Result<(), Error> {
        let frequencies = &self.frequencies;
        let channels = 2 * frequencies.len();
        match model {
            ModelFrequencies::Unknown => Ok(()),
            ModelFrequencies::Usual { theta } => {
                let is_usual =
                    |pair| is_near(frequencies[pair], usual_frequency(theta, channels, pair));
                let agrees = channels > 0 && (0..frequencies.len()).all(is_usual);
                if agrees { Ok(()) } else { Err(Error::WrongRope { theta }) }
            }
            ModelFrequencies::Scaled { .. } if self.is_unscaled => Err(Error::BadSetting(
                "the model scales its rotary frequencies; give them with `Rope::with_frequencies`",
            )),
            ModelFrequencies::Scaled { theta } => {
                // `proportional` spaces its frequencies over the whole head, however few turn.
                let head = [geometry.key_dim, geometry.value_dim][self.side];
                let starts_as_usual = |channels| {
                    is_near(frequencies[1] / frequencies[0], usual_frequency(theta, channels, 1))
                };
                let agrees = match frequencies.len() {
                    0 => false,
                    1..PAIRS_OF_A_REAL_HEAD => true,
                    _ => starts_as_usual(channels) || starts_as_usual(head),
                };
                if agrees { Ok(()) } else { Err(Error::WrongRope { theta }) }
            }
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
