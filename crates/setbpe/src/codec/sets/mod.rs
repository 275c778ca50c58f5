//! Tokens that are sets of cells: merges within a step, and then across steps.

mod shapes;

pub(super) use self::shapes::Shape;
use super::cells::Cells;
use super::channel::Channel;
use super::{LOOKAHEAD, escape};
use crate::temporal::{self, Grid, MAX_LOOKAHEAD, Rule, Temporal};
use crate::{Bins, Error, Records, Vocabulary};

#[derive(Clone)]
pub(super) struct Sets {
    pub(super) spatial: Vocabulary,
    pub(super) temporal: Temporal,
    pub(super) shapes: Vec<Shape>,
    pub(super) by_anchor: Vec<Vec<u32>>,
}

pub(super) fn bins(channels: &[Channel]) -> Result<Bins, Error> {
    Bins::new(channels.iter().map(Channel::bins).collect::<Vec<_>>())
}

impl Sets {
    pub(super) fn new(spatial: Vocabulary, rules: Vec<Rule>) -> Result<Self, Error> {
        for (child, &[left, right, offset]) in (spatial.vocab_size()..).zip(&rules) {
            if left.max(right) as usize >= child || !(1..MAX_LOOKAHEAD).contains(&(offset as usize))
            {
                let reason =
                    "uses a token that does not exist yet, or an offset that is not from 1 to 63";
                return Err(Error::BadMerge {
                    rank: child - spatial.bins().atoms(),
                    left,
                    right,
                    reason,
                });
            }
        }
        let temporal = Temporal::new(spatial.vocab_size(), rules);
        let shapes = shapes::of_tokens(&spatial, &temporal)?;
        let mut by_anchor = vec![Vec::new(); spatial.bins().dimensions()];
        (0..).zip(&shapes).for_each(|(token, shape)| by_anchor[shape.anchor()].push(token));
        Ok(Self { spatial, temporal, shapes, by_anchor })
    }

    /// At most `spatial_share` of the merges are spatial. `on_merge` is told how many are made, and
    /// how many there may be.
    pub(super) fn train(
        channels: &[Channel],
        cells: Vec<Cells>,
        vocab_size: usize,
        spatial_share: f64,
        mut on_merge: impl FnMut(usize, usize),
    ) -> Result<Self, Error> {
        let bins = bins(channels)?;
        let budget = vocab_size - escape::DIGITS - bins.atoms();
        let spatial = train_spatial(bins, &cells, (budget as f64 * spatial_share) as usize)?;
        let (mut grid, made) = (Grid::new(), spatial.merges().len());
        for cells in cells {
            cells.tokenize(&spatial, &mut grid)?;
            (0..LOOKAHEAD).for_each(|_| grid.push_step(&[]));
        }
        if u32::try_from(grid.steps()).is_err() {
            return Err(Error::TooManyRows(grid.steps()));
        }
        let on_merge = |merges| on_merge(made + merges, budget);
        let rules = temporal::train(grid, spatial.vocab_size(), LOOKAHEAD, budget - made, on_merge);
        Self::new(spatial, rules)
    }

    /// Tokens and escapes, in the order of their first cells.
    pub(super) fn encode(&self, cells: &Cells) -> Result<Vec<u32>, Error> {
        let mut grid = Grid::new();
        cells.tokenize(&self.spatial, &mut grid)?;
        self.temporal.encode(&mut grid);

        let (mut escapes, mut tokens) = (cells.escapes.iter().peekable(), Vec::new());
        let roots =
            (0..grid.steps()).flat_map(|step| grid.at(step).map(move |token| (step, Some(token))));
        for (step, token) in roots.chain([(grid.steps(), None)]) {
            let first_cell = step * self.by_anchor.len()
                + token.map_or(0, |token| self.shapes[token as usize].anchor());
            while let Some(&(_, number)) = escapes.next_if(|(at, _)| *at < first_cell) {
                tokens.extend(escape::spell(number, self.shapes.len()));
            }
            tokens.extend(token);
        }
        Ok(tokens)
    }
}

/// Up to `budget` merges, less those of a single row, which say nothing about others.
fn train_spatial(bins: Bins, cells: &[Cells], budget: usize) -> Result<Vocabulary, Error> {
    let rows: Vec<i32> = cells.iter().flat_map(Cells::present_rows).flatten().copied().collect();
    let mut repeated = 0;
    let merges = match Records::aggregate(&bins, &rows) {
        Err(Error::NoWeight) => Vec::new(),
        records => {
            let count = |step: crate::Progress| repeated += usize::from(step.count > 1);
            crate::train_with_progress(&records?, bins.atoms() + budget, count)?.0.merges()
                [..repeated]
                .into()
        }
    };
    Vocabulary::new(bins, merges)
}
