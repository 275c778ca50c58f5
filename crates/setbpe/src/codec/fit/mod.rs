//! Fitting. What is not learned directly is chosen by trial, on episodes that the trial has not seen.

mod atoms;
mod sample;

use rayon::prelude::*;

use self::sample::ENOUGH_STEPS;
use super::cells::Cells;
use super::channel::{Channel, Kind, Motion};
use super::sets::Sets;
use super::streams::Streams;
use super::{Codec, Episode, Tokens, check_vocab_size, escape};
use crate::{Error, MAX_DIMENSIONS};

const MOTIONS: [Motion; 6] = [
    Motion::Steps(1),
    Motion::Ramps(3),
    Motion::Ramps(6),
    Motion::Ramps(12),
    Motion::Ramps(24),
    Motion::Ramps(48),
];
const PLANS: [Plan; 4] = [Plan::Runs, Plan::Sets(0.7), Plan::Sets(0.45), Plan::Sets(0.88)];

/// One dimension of an action.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension {
    /// What its values are.
    pub kind: Kind,
    /// The largest error of any decoded value, in the data's own units.
    pub tolerance: f64,
}

/// Where fitting stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FitProgress {
    /// The trials on a sample up to this one, of so many, have started.
    Trial(usize, usize),
    /// This merge of at most so many is made.
    Merge(usize, usize),
}

/// What a token is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Whichever of the two spends fewer tokens on held-out data.
    #[default]
    Best,
    /// A set of cells, from spatial and then temporal merges. An id always sets the same dimensions.
    Sets,
    /// Consecutive cells, starting at any dimension.
    Runs,
}

#[derive(Clone, Copy)]
enum Plan {
    Runs,
    /// With the most of the merges that may be spatial.
    Sets(f64),
}

struct Fitter<'a> {
    dimensions: &'a [Dimension],
    /// By dimension; empty unless it is discrete.
    levels: Vec<Vec<f64>>,
    vocab_size: usize,
}

impl Codec {
    /// Learns a codec of at most `vocab_size` tokens. Fit it on what it will encode: whole episodes,
    /// or [chunks](Episode::chunks) of them.
    pub fn fit(
        episodes: &[Episode<'_>],
        dimensions: &[Dimension],
        vocab_size: usize,
    ) -> Result<Self, Error> {
        Self::fit_with(episodes, dimensions, vocab_size, Layout::Best, |_| {})
    }

    /// [`Self::fit`] with a choice of layout, telling `on_progress` how far it is.
    pub fn fit_with(
        episodes: &[Episode<'_>],
        dimensions: &[Dimension],
        vocab_size: usize,
        layout: Layout,
        mut on_progress: impl FnMut(FitProgress),
    ) -> Result<Self, Error> {
        let fitter = Fitter::new(episodes, dimensions, vocab_size)?;
        let (sample, held_out) = fitter.sample(episodes);
        let plans = match layout {
            Layout::Best => &PLANS[..],
            Layout::Runs => &PLANS[..1],
            Layout::Sets => &PLANS[1..],
        };
        let (mut trials, all_trials) =
            (0, MOTIONS.len() + if plans.len() > 1 { plans.len() } else { 0 });
        let mut best_of = |episodes: &[Episode<'_>], choices: &[(Motion, Plan)]| {
            let mut counts = Vec::new();
            for choices in choices.chunks(rayon::current_num_threads()) {
                trials += choices.len();
                on_progress(FitProgress::Trial(trials, all_trials));
                counts.par_extend(choices.par_iter().map(|&(motion, plan)| {
                    // A fine unit may be unable to hold a value that a coarse one can.
                    fitter.trial(episodes, &held_out, motion, plan).unwrap_or(usize::MAX)
                }));
            }
            choices[(0..counts.len()).min_by_key(|&choice| counts[choice]).unwrap_or(0)]
        };
        let (motion, mut plan) = best_of(&sample, &MOTIONS.map(|motion| (motion, plans[0])));
        if plans.len() > 1 {
            let choices: Vec<_> = plans.iter().map(|&plan| (motion, plan)).collect();
            (_, plan) = best_of(&fitter.with_shifts(&sample, ENOUGH_STEPS / 4), &choices);
        }
        fitter.fit(&fitter.with_shifts(episodes, ENOUGH_STEPS), motion, plan, &mut on_progress)
    }
}

impl<'a> Fitter<'a> {
    fn new(
        episodes: &[Episode<'_>],
        dimensions: &'a [Dimension],
        vocab_size: usize,
    ) -> Result<Self, Error> {
        if !(1..=MAX_DIMENSIONS).contains(&dimensions.len()) {
            return Err(Error::DimensionCount(dimensions.len()));
        }
        check_vocab_size(vocab_size)?;
        let steps = episodes
            .iter()
            .enumerate()
            .map(|(index, episode)| episode.check(dimensions.len(), index));
        if steps.sum::<Result<usize, _>>()? == 0 {
            return Err(Error::BadSetting("there are no steps to fit on".into()));
        }
        let mut fitter =
            Self { dimensions, levels: vec![Vec::new(); dimensions.len()], vocab_size };
        for (index, dimension) in dimensions.iter().enumerate() {
            fitter.channel(index, MOTIONS[0]).check(index)?;
            if dimension.kind == Kind::Discrete {
                fitter.levels[index] = fitter.find_levels(episodes, index)?;
            }
        }
        let atoms = fitter
            .levels
            .iter()
            .map(|levels| if levels.is_empty() { 3 } else { levels.len() })
            .sum::<usize>()
            + escape::DIGITS;
        if vocab_size < atoms {
            Err(Error::VocabTooSmall { vocab_size, atoms })
        } else {
            Ok(fitter)
        }
    }

    fn channel(&self, index: usize, motion: Motion) -> Channel {
        let Dimension { kind, tolerance } = self.dimensions[index];
        Channel { kind, tolerance, motion, reach: 0, levels: self.levels[index].clone() }
    }

    /// The tokens that a codec which is fitted on `episodes` spends on `held_out`.
    fn trial(
        &self,
        episodes: &[Episode<'_>],
        held_out: &[Episode<'_>],
        motion: Motion,
        plan: Plan,
    ) -> Result<usize, Error> {
        let codec = self.fit(episodes, motion, plan, &mut |_| {})?;
        held_out.iter().map(|&episode| Ok(codec.encode(episode)?.len())).sum()
    }

    fn fit(
        &self,
        episodes: &[Episode<'_>],
        motion: Motion,
        plan: Plan,
        on_progress: &mut dyn FnMut(FitProgress),
    ) -> Result<Codec, Error> {
        let mut channels: Vec<_> =
            (0..self.dimensions.len()).map(|index| self.channel(index, motion)).collect();
        for (index, channel) in
            channels.iter_mut().enumerate().filter(|(_, channel)| channel.kind != Kind::Discrete)
        {
            channel.reach = self.reach(channel, episodes, index, plan)?;
        }
        let cells = episodes
            .par_iter()
            .enumerate()
            .map(|(index, &episode)| Cells::of(&channels, episode, index));
        // In order, so that the error is the first episode's on any number of threads.
        let cells = cells.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, _>>()?;

        let on_merge = |made, budget| on_progress(FitProgress::Merge(made, budget));
        let tokens = match plan {
            Plan::Runs => {
                Tokens::Streams(Streams::train(&channels, &cells, self.vocab_size, on_merge))
            }
            Plan::Sets(share) => {
                Tokens::Sets(Sets::train(&channels, cells, self.vocab_size, share, on_merge)?)
            }
        };
        Ok(Codec { channels, tokens, names: Vec::new() })
    }
}
