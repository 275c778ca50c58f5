//! An episode as rows of cells, and those as spatial tokens.

use super::Episode;
use super::channel::{Channel, Symbol};
use crate::temporal::Grid;
use crate::{ABSENT, Error, Vocabulary};

/// An escaped cell is absent from its row, and so is in no merge.
pub(super) struct Cells {
    pub(super) rows: Vec<i32>,
    /// Each one's index in `rows` and its number, in order.
    pub(super) escapes: Vec<(usize, i64)>,
    dimensions: usize,
}

impl Cells {
    /// `index` is the episode's, for errors.
    pub(super) fn of(
        channels: &[Channel],
        episode: Episode<'_>,
        index: usize,
    ) -> Result<Self, Error> {
        let dimensions = channels.len();
        episode.check(dimensions, index)?;
        let (mut rows, mut escapes) = (vec![ABSENT; episode.actions.len()], Vec::new());
        for (dimension, channel) in channels.iter().enumerate() {
            let places = (dimension..).step_by(dimensions);
            for (at, symbol) in
                places.zip(quantize(channel, episode, (index, dimension), dimensions)?)
            {
                match symbol {
                    Symbol::Cell(cell) => rows[at] = cell,
                    Symbol::Escape(number) => escapes.push((at, number)),
                }
            }
        }
        escapes.sort_unstable();
        Ok(Self { rows, escapes, dimensions })
    }

    /// The rows that have a cell.
    pub(super) fn present_rows(&self) -> impl Iterator<Item = &[i32]> {
        self.rows.chunks_exact(self.dimensions).filter(|row| is_present(row))
    }

    /// Appends a step to `grid` for each row.
    pub(super) fn tokenize(&self, spatial: &Vocabulary, grid: &mut Grid) -> Result<(), Error> {
        // Most rows say that nothing changes, and so repeat the one before.
        let runs = || {
            self.rows
                .chunks_exact(self.dimensions)
                .scan(&[][..], |last, row| Some((row, std::mem::replace(last, row) != row)))
        };
        let distinct: Vec<_> = runs()
            .filter(|&(row, is_new)| is_new && is_present(row))
            .flat_map(|(row, _)| row)
            .copied()
            .collect();
        let encoded = spatial.encode_rows(&distinct)?;
        let (mut encoded, mut tokens) = (encoded.rows(), &[][..]);
        for (row, is_new) in runs() {
            if is_new {
                tokens = is_present(row).then(|| encoded.next()).flatten().unwrap_or_default();
            }
            grid.push_step(tokens);
        }
        Ok(())
    }
}

fn is_present(row: &[i32]) -> bool {
    row.iter().any(|&cell| cell != ABSENT)
}

/// One dimension of a checked episode.
pub(super) fn quantize(
    channel: &Channel,
    of: Episode<'_>,
    (episode, dimension): (usize, usize),
    dimensions: usize,
) -> Result<Vec<Symbol>, Error> {
    let values: Vec<_> = of.actions.iter().skip(dimension).step_by(dimensions).copied().collect();
    let too_large = |step: usize| Error::TooLarge {
        episode,
        step,
        dimension,
        value: values[step],
        tolerance: channel.tolerance,
    };
    channel.quantize(&values, of.start.map_or(0.0, |start| start[dimension])).map_err(too_large)
}
