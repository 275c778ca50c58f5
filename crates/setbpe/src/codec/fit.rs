//! Fitting. What is not learned directly is chosen by trial, on episodes that the trial has not seen.

use super::cells::{self, Cells};
use super::channel::{Channel, Kind, Motion, Symbol};
use super::sets::Sets;
use super::streams::Streams;
use super::{Codec, Episode, Tokens, escape};
use crate::{Error, MAX_DIMENSIONS, MAX_VOCAB_SIZE};

const MOTIONS: [Motion; 6] = [
    Motion::Steps(1),
    Motion::Ramps(3),
    Motion::Ramps(6),
    Motion::Ramps(12),
    Motion::Ramps(24),
    Motion::Ramps(48),
];
const PLANS: [Plan; 4] = [Plan::Runs, Plan::Sets(0.7), Plan::Sets(0.45), Plan::Sets(0.88)];
/// Trials use this many steps, in pieces of up to this many.
const TRIAL_STEPS: usize = 32_000;
const PIECE_STEPS: usize = 256;
/// Less data than this is quantised again from later steps, up to so many times. Each time gives
/// other cells, and together they keep the merges from being those of a few episodes.
const ENOUGH_STEPS: usize = 400_000;
const MOST_SHIFTS: usize = 16;
const MAX_LEVELS: usize = 64;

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
    /// This trial of so many, on a sample, is starting.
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
        let mut trials = 0;
        let mut tokens_with = |episodes: &[Episode<'_>], motion, plan| {
            trials += 1;
            on_progress(FitProgress::Trial(trials, MOTIONS.len() + plans.len()));
            let codec = fitter.fit(episodes, motion, plan, &mut |_| {});
            let tokens = codec.and_then(|codec| {
                codec.encode_each(&held_out).map(|tokens| Ok(tokens?.len())).sum()
            });
            // A fine unit may be unable to hold a value that a coarse one can.
            tokens.unwrap_or(usize::MAX)
        };
        let motion = MOTIONS
            .into_iter()
            .min_by_key(|&motion| tokens_with(&sample, motion, plans[0]))
            .unwrap_or(MOTIONS[0]);
        let sample = fitter.with_shifts(&sample, ENOUGH_STEPS / 4);
        let plan = plans
            .iter()
            .copied()
            .min_by_key(|&plan| tokens_with(&sample, motion, plan))
            .unwrap_or(plans[0]);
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
        } else if vocab_size > MAX_VOCAB_SIZE {
            return Err(Error::VocabTooLarge(vocab_size));
        }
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

    /// The dimension's values; if they are many, the most frequent, such that every other is near one.
    fn find_levels(&self, episodes: &[Episode<'_>], index: usize) -> Result<Vec<f64>, Error> {
        let mut values: Vec<_> = episodes
            .iter()
            .flat_map(|episode| episode.actions.iter().skip(index).step_by(self.dimensions.len()))
            .copied()
            .collect();
        values.sort_unstable_by(f64::total_cmp);
        let mut runs: Vec<_> = values.chunk_by(|a, b| a == b).collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        if runs.len() <= MAX_LEVELS {
            return Ok(runs.into_iter().map(|run| run[0]).collect());
        }
        let mut levels = Vec::<f64>::new();
        for value in runs.into_iter().map(|run| run[0]) {
            if levels.iter().all(|level| (level - value).abs() > self.dimensions[index].tolerance) {
                levels.push(value);
            }
            if levels.len() > MAX_LEVELS {
                return Err(Error::BadSetting(format!(
                    "dimension {index} has over {MAX_LEVELS} levels, so it is not discrete"
                )));
            }
        }
        Ok(levels)
    }

    fn steps(&self, episode: &Episode<'_>) -> usize {
        episode.actions.len() / self.dimensions.len()
    }

    /// Pieces from all over the data: some to fit trials on, and a later fifth to judge them by.
    fn sample<'e>(&self, episodes: &[Episode<'e>]) -> (Vec<Episode<'e>>, Vec<Episode<'e>>) {
        let pieces = episodes.iter().flat_map(|&episode| {
            let steps = self.steps(&episode);
            (0..steps).step_by(PIECE_STEPS).map(move |first| {
                episode.part(self.dimensions.len(), first..steps.min(first + PIECE_STEPS))
            })
        });
        let every =
            episodes.iter().map(|episode| self.steps(episode)).sum::<usize>().div_ceil(TRIAL_STEPS);
        let mut sample: Vec<_> = pieces.step_by(every).collect();
        let held_out =
            if sample.len() > 1 { sample.split_off(sample.len() * 4 / 5) } else { sample.clone() };
        (sample, held_out)
    }

    /// The episodes, and then their tails, up to about so many steps.
    fn with_shifts<'e>(&self, episodes: &[Episode<'e>], enough_steps: usize) -> Vec<Episode<'e>> {
        let steps: usize = episodes.iter().map(|episode| self.steps(episode)).sum();
        let tails = (1..(enough_steps / steps).min(MOST_SHIFTS)).flat_map(|shift| {
            let long_enough = episodes.iter().filter(move |episode| self.steps(episode) > shift);
            long_enough
                .map(move |episode| episode.part(self.dimensions.len(), shift..self.steps(episode)))
        });
        episodes.iter().copied().chain(tails).collect()
    }

    /// Whether a position's first change, from its start, dwarfs all later ones.
    fn starts_with_a_leap(&self, episode: Episode<'_>, index: usize) -> bool {
        let Dimension { kind, tolerance } = self.dimensions[index];
        let values = episode.actions.iter().skip(index).step_by(self.dimensions.len());
        let is_leap = |first: &f64| {
            let changes = values.clone().zip(values.clone().skip(1)).map(|(a, b)| (a - b).abs());
            (first - episode.start.map_or(0.0, |start| start[index])).abs()
                > 4.0 * (tolerance + changes.fold(0.0, f64::max))
        };
        kind == Kind::Absolute && values.clone().next().is_some_and(is_leap)
    }

    /// Atoms for a dimension's usual numbers, as far as there is room. A policy should sample no others.
    fn reach(
        &self,
        channel: &Channel,
        episodes: &[Episode<'_>],
        index: usize,
        plan: Plan,
    ) -> Result<u32, Error> {
        let mut sizes = Vec::new();
        for (number, &episode) in episodes.iter().enumerate() {
            let symbols =
                cells::quantize(channel, episode, (number, index), self.dimensions.len())?;
            // With ramps, the second number brakes the first.
            let skipped = if self.starts_with_a_leap(episode, index) { 2 } else { 0 };
            sizes.extend(symbols.into_iter().skip(skipped).filter_map(|symbol| {
                if let Symbol::Escape(number) = symbol { Some(number.unsigned_abs()) } else { None }
            }));
        }
        sizes.sort_unstable();
        let usual = sizes.get(sizes.len() * 9 / 10).map_or(0, |&size| 8 * size);
        let largest = sizes.iter().rfind(|&&size| size <= usual).copied().unwrap_or(0);
        let spare =
            self.vocab_size - escape::DIGITS - self.levels.iter().map(Vec::len).sum::<usize>();
        let sharers = if matches!(plan, Plan::Runs) { 1 } else { self.dimensions.len() };
        Ok(largest.min((spare / sharers / 6).clamp(1, 4096) as u64) as u32)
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
            .iter()
            .enumerate()
            .map(|(index, &episode)| Cells::of(&channels, episode, index));
        let cells = cells.collect::<Result<Vec<_>, _>>()?;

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
