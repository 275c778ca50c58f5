//! An episode as one stream of numbers, step after step, and runs of those as tokens.

use std::sync::OnceLock;

use super::cells::Cells;
use super::channel::Channel;
use super::{LOOKAHEAD, escape};
use crate::rules::NO_TOKEN;
use crate::runs::{self, BREAK, Run, Runs};
use crate::temporal::MAX_LOOKAHEAD;
use crate::{ABSENT, Error};

/// Parses that are followed at a time. More save under a hundredth of the tokens.
const WIDTH: usize = 2;
/// Training looks at about this many numbers that are not zero for each token.
const MARKS_PER_TOKEN: usize = 256;

#[derive(Clone)]
pub(super) struct Streams {
    runs: Runs,
    atoms: usize,
    /// By dimension: each token's length, or `u32::MAX` if it cannot start there.
    lengths: Vec<OnceLock<Vec<u32>>>,
}

impl Streams {
    pub(super) fn new(channels: &[Channel], learned: Vec<Run>) -> Result<Self, Error> {
        let is_sound = |run: &Run| {
            (1..=MAX_LOOKAHEAD * channels.len()).contains(&run.len)
                && run.marks.is_sorted_by(|a, b| a.0 < b.0)
                && run
                    .marks
                    .iter()
                    .all(|&(place, number)| place < run.len && ![0, BREAK].contains(&number))
        };
        if let Some(index) = learned.iter().position(|run| !is_sound(run)) {
            return Err(Error::BadSetting(format!(
                "run {index} is empty, spans over {MAX_LOOKAHEAD} steps, or has a mark out of place"
            )));
        }
        Ok(Self::of(channels, Runs::new([atoms(channels), learned].concat())))
    }

    fn of(channels: &[Channel], runs: Runs) -> Self {
        Self { runs, atoms: atoms(channels).len(), lengths: vec![OnceLock::new(); channels.len()] }
    }

    /// `on_round` is told how many runs there are, and how many there may be.
    pub(super) fn train(
        channels: &[Channel],
        cells: &[Cells],
        vocab_size: usize,
        mut on_round: impl FnMut(usize, usize),
    ) -> Self {
        let episodes: Vec<_> = cells.iter().map(|cells| numbers(channels, cells)).collect();
        let pieces: Vec<_> = episodes.iter().flat_map(Run::pieces).collect();
        let marks: usize = pieces.iter().map(|piece| piece.marks.len() + 1).sum();
        let every = marks.div_ceil(MARKS_PER_TOKEN * vocab_size).max(1);
        let sample: Vec<_> = pieces.into_iter().step_by(every).collect();
        let atoms = atoms(channels);
        let (longest, budget) =
            (LOOKAHEAD * channels.len(), vocab_size - escape::DIGITS - atoms.len());
        Self::of(
            channels,
            runs::train(&sample, atoms, longest, budget, |made| on_round(made, budget)),
        )
    }

    pub(super) fn tokens(&self) -> &[Run] {
        self.runs.tokens()
    }

    pub(super) fn learned(&self) -> &[Run] {
        &self.tokens()[self.atoms..]
    }

    pub(super) fn encode(&self, channels: &[Channel], cells: &Cells) -> Vec<u32> {
        let (mut escapes, mut tokens) = (cells.escapes.iter(), Vec::new());
        for token in self.runs.parse(&numbers(channels, cells), WIDTH) {
            match (token == NO_TOKEN).then(|| escapes.next()).flatten() {
                Some(&(_, number)) => tokens.extend(escape::spell(number, self.tokens().len())),
                None => tokens.push(token),
            }
        }
        tokens
    }

    /// Each token's length if it may start at `dimension`, and otherwise `u32::MAX`.
    pub(super) fn lengths_at(&self, channels: &[Channel], dimension: usize) -> &[u32] {
        self.lengths[dimension].get_or_init(|| {
            let has_atom = |&(place, number): &(usize, i32)| {
                channels[(dimension + place) % channels.len()].numbers().contains(&number)
            };
            let length =
                |run: &Run| if run.marks.iter().all(has_atom) { run.len as u32 } else { u32::MAX };
            self.tokens().iter().map(length).collect()
        })
    }
}

/// A token for each number that some dimension has an atom for.
fn atoms(channels: &[Channel]) -> Vec<Run> {
    let ranges = channels.iter().map(Channel::numbers);
    let all = ranges.fold(0..1, |all, one| all.start.min(one.start)..all.end.max(one.end));
    all.map(|number| Run::of([number].into_iter())).collect()
}

fn numbers(channels: &[Channel], cells: &Cells) -> Run {
    let lowest: Vec<_> = channels.iter().map(|channel| channel.numbers().start).collect();
    let mut marks = Vec::new();
    for (step, row) in cells.rows.chunks_exact(channels.len()).enumerate() {
        let numbers = row
            .iter()
            .zip(&lowest)
            .map(|(&cell, lowest)| if cell == ABSENT { BREAK } else { cell + lowest });
        marks.extend((step * row.len()..).zip(numbers).filter(|&(_, number)| number != 0));
    }
    Run { len: cells.rows.len(), marks }
}
