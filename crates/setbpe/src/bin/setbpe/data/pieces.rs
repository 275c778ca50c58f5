//! Cutting episodes into what is encoded.

use std::num::NonZero;

use anyhow::{Result, anyhow, ensure};
use kindling_cli::note;
use setbpe::{Episode, Error};

use super::{Data, EpisodeId, Source, Start};

/// Episodes, or chunks of them.
pub(crate) struct Pieces<'a> {
    pub(crate) episodes: Vec<Episode<'a>>,
    pub(crate) origins: Vec<Origin<'a>>,
}

/// Where in the data a piece begins.
pub(crate) struct Origin<'a> {
    pub(crate) episode: &'a EpisodeId,
    pub(crate) first_step: usize,
}

impl Pieces<'_> {
    /// Makes an error about a piece one about the data.
    pub(crate) fn locate(&self, mut error: Error) -> anyhow::Error {
        let (Error::NotFinite { episode, step, .. } | Error::TooLarge { episode, step, .. }) =
            &mut error
        else {
            return error.into();
        };
        let Some(origin) = self.origins.get(*episode) else { return error.into() };
        *step += origin.first_step;
        // The error has room for a number only, and an id may be a name.
        let numbered = format!("episode {episode},");
        anyhow!(error.to_string().replacen(&numbered, &format!("episode {},", origin.episode), 1))
    }
}

impl Source {
    pub(crate) fn pieces<'a>(&self, data: &'a Data) -> Result<Pieces<'a>> {
        let dimensions = data.dimensions;
        let mut pieces = Pieces { episodes: Vec::new(), origins: Vec::new() };
        let mut left_over = 0;
        for recording in &data.episodes {
            let mut start = match &data.start {
                Start::Zero => None,
                Start::FirstAction => Some(&recording.actions[..dimensions]),
                Start::Given(values) => Some(&values[..]),
            };
            let horizon = self.horizon.map_or(recording.steps, NonZero::get);
            let stride = self.stride.map_or(horizon, NonZero::get);
            let gaps = if self.horizon.is_some() { &recording.gaps[..] } else { &[] };
            let mut first = 0;
            for &end in gaps.iter().chain([&recording.steps]) {
                let actions = &recording.actions[first * dimensions..end * dimensions];
                let chunks = Episode { actions, start }.chunks(dimensions, horizon, stride);
                let mut covered = first;
                for (number, chunk) in chunks.enumerate() {
                    let first_step = first + number * stride;
                    pieces.episodes.push(chunk);
                    pieces.origins.push(Origin { episode: &recording.id, first_step });
                    covered = first_step + horizon;
                }
                left_over += end - covered;
                start = actions.rchunks(dimensions).next();
                first = end;
            }
        }
        ensure!(!pieces.episodes.is_empty(), "no episode has as many steps in a row as --horizon");
        if left_over > 0 {
            note(format_args!(
                "{left_over} steps at the ends of episodes fill no chunk, and are left out"
            ));
        }
        Ok(pieces)
    }
}
