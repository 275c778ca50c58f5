use crate::Error;

/// Actions, step after step in one slice, and the state before the first. A reference to a slice,
/// array or `Vec` converts to one that starts from zero.
#[derive(Clone, Copy, Debug)]
pub struct Episode<'a> {
    /// The dimensions of step 0, then those of step 1, and so on.
    pub actions: &'a [f64],
    /// A value for each dimension, or `None` for zeros. Only absolute dimensions use it.
    pub start: Option<&'a [f64]>,
}

impl<'a, T: AsRef<[f64]> + ?Sized> From<&'a T> for Episode<'a> {
    fn from(actions: &'a T) -> Self {
        Self { actions: actions.as_ref(), start: None }
    }
}

impl<'a> Episode<'a> {
    /// The whole chunks of `horizon` steps that begin every `stride` steps, each starting from the
    /// step before it. There are none if any of the three sizes is 0.
    pub fn chunks(
        self,
        dimensions: usize,
        horizon: usize,
        stride: usize,
    ) -> impl Iterator<Item = Self> {
        let steps =
            self.actions.len().checked_div(dimensions).filter(|_| horizon > 0 && stride > 0);
        let firsts =
            0..steps.and_then(|steps| steps.checked_sub(horizon)).map_or(0, |last| last + 1);
        firsts
            .step_by(stride.max(1))
            .map(move |first| self.part(dimensions, first..first + horizon))
    }

    pub(super) fn part(self, dimensions: usize, steps: std::ops::Range<usize>) -> Self {
        let (before, actions) =
            self.actions[..steps.end * dimensions].split_at(steps.start * dimensions);
        Self { actions, start: before.rchunks(dimensions).next().or(self.start) }
    }

    /// Its steps, once its sizes and values are known to be sound. `episode` is for errors.
    pub(super) fn check(self, dimensions: usize, episode: usize) -> Result<usize, Error> {
        if !self.actions.len().is_multiple_of(dimensions) {
            return Err(Error::RaggedRows { cells: self.actions.len(), dimensions });
        }
        check_start(self.start, dimensions)?;
        match self.actions.iter().position(|value| !value.is_finite()) {
            Some(at) => {
                Err(Error::NotFinite { episode, step: at / dimensions, dimension: at % dimensions })
            }
            None => Ok(self.actions.len() / dimensions),
        }
    }
}

pub(super) fn check_start(start: Option<&[f64]>, dimensions: usize) -> Result<(), Error> {
    match start {
        Some(start) if start.len() != dimensions => {
            Err(Error::RowLength { found: start.len(), dimensions })
        }
        Some(start) if start.iter().any(|value| !value.is_finite()) => {
            Err(Error::BadSetting("the start state holds NaN or infinity".into()))
        }
        _ => Ok(()),
    }
}
