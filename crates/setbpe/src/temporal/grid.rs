use std::ops::Range;

use crate::rules::NO_TOKEN;

/// The tokens rooted at each step, in the order of their anchors. A token that is merged into an
/// earlier one leaves [`NO_TOKEN`] in its slot.
#[derive(Clone)]
pub(crate) struct Grid {
    pub(crate) tokens: Vec<u32>,
    /// Where each step's slots start, and where the last one's end.
    starts: Vec<usize>,
    step_of_slot: Vec<u32>,
}

impl Grid {
    pub(crate) fn new() -> Self {
        Self { tokens: Vec::new(), starts: vec![0], step_of_slot: Vec::new() }
    }

    pub(crate) fn push_step(&mut self, tokens: &[u32]) {
        self.tokens.extend_from_slice(tokens);
        self.step_of_slot.resize(self.tokens.len(), self.steps() as u32);
        self.starts.push(self.tokens.len());
    }

    pub(crate) fn steps(&self) -> usize {
        self.starts.len() - 1
    }

    /// None past the last step.
    fn slots(&self, step: usize) -> Range<usize> {
        self.starts.get(step..step + 2).map_or(0..0, |ends| ends[0]..ends[1])
    }

    pub(crate) fn at(&self, step: usize) -> impl Iterator<Item = u32> {
        self.tokens[self.slots(step)].iter().copied().filter(|&token| token != NO_TOKEN)
    }

    /// Each slot of some steps with its step, empty ones too.
    pub(super) fn within(&self, steps: Range<usize>) -> impl Iterator<Item = (usize, u32)> {
        let slots = self.starts[steps.start]..self.starts[steps.end.min(self.steps())];
        self.step_of_slot[slots.clone()]
            .iter()
            .zip(&self.tokens[slots])
            .map(|(&step, &token)| (step as usize, token))
    }

    pub(super) fn find(&self, step: usize, token: u32) -> Option<usize> {
        self.slots(step).find(|&slot| self.tokens[slot] == token)
    }

    /// Applies a rule at one step, and says whether its tokens were there.
    pub(super) fn merge(
        &mut self,
        step: usize,
        [left, right, offset]: super::Rule,
        child: u32,
    ) -> bool {
        let slots = self
            .find(step, left)
            .and_then(|left| Some((left, self.find(step + offset as usize, right)?)));
        slots
            .inspect(|&(left, right)| (self.tokens[left], self.tokens[right]) = (child, NO_TOKEN))
            .is_some()
    }
}
