//! From actions in floats to tokens, and back.

mod cells;
mod channel;
mod decoder;
mod digest;
mod episode;
mod escape;
mod fit;
mod paths;
mod saved;
mod sets;
mod streams;

use rayon::prelude::*;

use self::cells::Cells;
use self::channel::Channel;
pub use self::channel::Kind;
pub use self::decoder::{Decoder, Escapes};
pub use self::episode::Episode;
pub use self::fit::{Dimension, FitProgress, Layout};
use self::saved::Saved;
use self::sets::Sets;
use self::streams::Streams;
use crate::Error;

/// The most steps that a learned token spans.
const LOOKAHEAD: usize = 32;
const EPISODES_AT_A_TIME: usize = 2048;
/// Fewer are encoded sooner than another thread wakes.
const VALUES_PER_TASK: usize = 2048;

/// Lower than a bare vocabulary's limit, as a codec keeps each token's cells at hand.
fn check_vocab_size(vocab_size: usize) -> Result<(), Error> {
    if vocab_size > 1 << 20 {
        return Err(Error::BadSetting(format!(
            "{vocab_size} tokens are past a codec's limit of 2^20"
        )));
    }
    Ok(())
}

/// Turns episodes into tokens and back, with every value within its dimension's tolerance.
///
/// Tokens are the atoms, those that were learned, and then 32 digits for escapes.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Codec {
    channels: Vec<Channel>,
    tokens: Tokens,
    names: Vec<String>,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "there is one in a codec")]
enum Tokens {
    Sets(Sets),
    Streams(Streams),
}

impl Codec {
    /// Gives each dimension a name that is saved with the codec.
    pub fn with_names(self, names: Vec<String>) -> Result<Self, Error> {
        if names.len() == self.dimensions() {
            Ok(Self { names, ..self })
        } else {
            Err(Error::BadSetting(format!(
                "{} names do not suit {} dimensions",
                names.len(),
                self.dimensions()
            )))
        }
    }

    /// The dimensions' names; empty if they have none.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Values in a step.
    pub fn dimensions(&self) -> usize {
        self.channels.len()
    }

    /// Tokens are the numbers below this. It may be less than was asked for, if the data ran out.
    pub fn vocab_size(&self) -> usize {
        self.first_digit() + escape::DIGITS
    }

    /// What its tokens are made of: sets or runs.
    pub fn layout(&self) -> Layout {
        if matches!(self.tokens, Tokens::Sets(_)) { Layout::Sets } else { Layout::Runs }
    }

    fn first_digit(&self) -> usize {
        match &self.tokens {
            Tokens::Sets(sets) => sets.shapes.len(),
            Tokens::Streams(streams) => streams.tokens().len(),
        }
    }

    /// The tokens of an episode. An error calls it episode 0.
    pub fn encode<'a>(&self, episode: impl Into<Episode<'a>>) -> Result<Vec<u32>, Error> {
        self.encode_numbered(episode.into(), 0)
    }

    /// The tokens of each episode in turn, encoded on all cores. An error says which.
    pub fn encode_each(
        &self,
        episodes: &[Episode<'_>],
    ) -> impl Iterator<Item = Result<Vec<u32>, Error>> {
        (0..).step_by(EPISODES_AT_A_TIME).zip(episodes.chunks(EPISODES_AT_A_TIME)).flat_map(
            |(first, episodes)| {
                let values = episodes.iter().map(|episode| episode.actions.len()).sum::<usize>();
                let numbered = episodes
                    .par_iter()
                    .enumerate()
                    .with_min_len(VALUES_PER_TASK * episodes.len() / values.max(1));
                numbered
                    .map(|(index, &episode)| self.encode_numbered(episode, first + index))
                    .collect::<Vec<_>>()
            },
        )
    }

    fn encode_numbered(&self, episode: Episode<'_>, index: usize) -> Result<Vec<u32>, Error> {
        let cells = Cells::of(&self.channels, episode, index)?;
        match &self.tokens {
            Tokens::Sets(sets) => sets.encode(&cells),
            Tokens::Streams(streams) => Ok(streams.encode(&self.channels, &cells)),
        }
    }
}

impl std::fmt::Debug for Codec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Codec")
            .field("channels", &self.channels)
            .field("vocab_size", &self.vocab_size())
            .finish()
    }
}
