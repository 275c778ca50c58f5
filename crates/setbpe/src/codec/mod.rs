//! From actions in floats to tokens, and back.

mod cells;
mod channel;
mod decoder;
mod episode;
mod escape;
mod fit;
mod paths;
mod saved;
mod shapes;

use self::cells::Cells;
use self::channel::Channel;
pub use self::channel::Kind;
pub use self::decoder::{Decoder, Escapes};
pub use self::episode::Episode;
pub use self::fit::{Dimension, FitProgress};
use self::saved::Saved;
use self::shapes::Shape;
use crate::temporal::{Grid, Rule, Temporal};
use crate::{Error, Vocabulary};

/// Turns episodes into tokens and back, with every value within its dimension's tolerance.
///
/// Tokens are the atoms, the spatial merges, the temporal merges, and then 32 digits for escapes.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Codec {
    channels: Vec<Channel>,
    spatial: Vocabulary,
    temporal: Temporal,
    shapes: Vec<Shape>,
    by_anchor: Vec<Vec<u32>>,
}

impl Codec {
    /// Each of `rules` is of earlier tokens, with an offset in range.
    fn new(channels: Vec<Channel>, spatial: Vocabulary, rules: Vec<Rule>) -> Result<Self, Error> {
        let temporal = Temporal::new(spatial.vocab_size(), rules);
        let (shapes, mut by_anchor) =
            (shapes::of_tokens(&spatial, &temporal)?, vec![Vec::new(); channels.len()]);
        (0..).zip(&shapes).for_each(|(token, shape)| by_anchor[shape.anchor()].push(token));
        Ok(Self { channels, spatial, temporal, shapes, by_anchor })
    }

    /// Values in a step.
    pub fn dimensions(&self) -> usize {
        self.channels.len()
    }

    /// Tokens are the numbers below this. It may be less than was asked for, if the data ran out.
    pub fn vocab_size(&self) -> usize {
        self.shapes.len() + escape::DIGITS
    }

    /// The tokens of an episode. An error calls it episode 0.
    pub fn encode<'a>(&self, episode: impl Into<Episode<'a>>) -> Result<Vec<u32>, Error> {
        self.encode_numbered(episode.into(), 0)
    }

    /// The tokens of each episode in turn. An error says which.
    pub fn encode_each(
        &self,
        episodes: &[Episode<'_>],
    ) -> impl Iterator<Item = Result<Vec<u32>, Error>> {
        episodes.iter().enumerate().map(|(index, &episode)| self.encode_numbered(episode, index))
    }

    fn encode_numbered(&self, episode: Episode<'_>, index: usize) -> Result<Vec<u32>, Error> {
        let (cells, mut grid) = (Cells::of(&self.channels, episode, index)?, Grid::new());
        cells.tokenize(&self.spatial, &mut grid)?;
        self.temporal.encode(&mut grid);

        // Tokens and escapes, in the order of their first cells.
        let (mut escapes, mut tokens) = (cells.escapes.iter().peekable(), Vec::new());
        let roots =
            (0..grid.steps()).flat_map(|step| grid.at(step).map(move |token| (step, Some(token))));
        for (step, token) in roots.chain([(grid.steps(), None)]) {
            let first_cell = step * self.dimensions()
                + token.map_or(0, |token| self.shapes[token as usize].anchor());
            while let Some(&(_, number)) = escapes.next_if(|(at, _)| *at < first_cell) {
                tokens.extend(escape::spell(number).map(|digit| self.shapes.len() as u32 + digit));
            }
            tokens.extend(token);
        }
        Ok(tokens)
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
