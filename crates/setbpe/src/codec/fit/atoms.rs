//! Which of a dimension's numbers get tokens of their own.

use super::{Dimension, Fitter, Plan};
use crate::codec::channel::{Channel, Kind, Symbol};
use crate::codec::{cells, escape};
use crate::{Episode, Error};

const MAX_LEVELS: usize = 64;

impl Fitter<'_> {
    /// The dimension's values; if they are many, the most frequent, such that every other is near one.
    pub(super) fn find_levels(
        &self,
        episodes: &[Episode<'_>],
        index: usize,
    ) -> Result<Vec<f64>, Error> {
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
    pub(super) fn reach(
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
}
