//! Which of the data trials and merges see.

use super::Fitter;
use crate::Episode;

/// Trials use this many steps, in pieces of up to this many.
const TRIAL_STEPS: usize = 32_000;
const PIECE_STEPS: usize = 256;
/// Less data than this is quantised again from later steps, up to so many times. Each time gives
/// other cells, and together they keep the merges from being those of a few episodes.
pub(super) const ENOUGH_STEPS: usize = 400_000;
const MOST_SHIFTS: usize = 16;

impl Fitter<'_> {
    fn steps(&self, episode: &Episode<'_>) -> usize {
        episode.actions.len() / self.dimensions.len()
    }

    /// Pieces from all over the data: some to fit trials on, and a later fifth to judge them by.
    pub(super) fn sample<'e>(
        &self,
        episodes: &[Episode<'e>],
    ) -> (Vec<Episode<'e>>, Vec<Episode<'e>>) {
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
    pub(super) fn with_shifts<'e>(
        &self,
        episodes: &[Episode<'e>],
        enough_steps: usize,
    ) -> Vec<Episode<'e>> {
        let steps: usize = episodes.iter().map(|episode| self.steps(episode)).sum();
        let tails = (1..(enough_steps / steps).min(MOST_SHIFTS)).flat_map(|shift| {
            let long_enough = episodes.iter().filter(move |episode| self.steps(episode) > shift);
            long_enough
                .map(move |episode| episode.part(self.dimensions.len(), shift..self.steps(episode)))
        });
        episodes.iter().copied().chain(tails).collect()
    }
}
