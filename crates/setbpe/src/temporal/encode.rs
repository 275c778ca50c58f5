use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Grid, Temporal};

impl Temporal {
    /// Applies every rule that fits, by rank and then by step.
    pub(crate) fn encode(&self, grid: &mut Grid) {
        let mut candidates = BinaryHeap::new();
        for step in 0..grid.steps() {
            grid.at(step).for_each(|token| self.propose(grid, step, token, LEFT, &mut candidates));
        }
        while let Some(Reverse((child, step))) = candidates.pop() {
            if grid.merge(step, self.rules[(child - self.first_child) as usize], child) {
                [LEFT, RIGHT]
                    .into_iter()
                    .for_each(|side| self.propose(grid, step, child, side, &mut candidates));
            }
        }
    }

    /// Adds the rules that have the token at `step` on one side, and whose other side is there too.
    fn propose(
        &self,
        grid: &Grid,
        step: usize,
        token: u32,
        side: usize,
        candidates: &mut BinaryHeap<Reverse<(u32, usize)>>,
    ) {
        let mut offsets = self.offsets[token as usize][side];
        while offsets != 0 {
            let offset = offsets.trailing_zeros();
            offsets &= offsets - 1;
            let other_step = if side == LEFT {
                Some(step + offset as usize)
            } else {
                step.checked_sub(offset as usize)
            };
            let Some(other_step) = other_step else { return };
            for other in grid
                .at(other_step)
                .filter(|&other| self.offsets[other as usize][1 - side] >> offset & 1 == 1)
            {
                let rule =
                    if side == LEFT { [token, other, offset] } else { [other, token, offset] };
                candidates.extend(
                    self.children.get(&rule).map(|&child| Reverse((child, step.min(other_step)))),
                );
            }
        }
    }
}

const LEFT: usize = 0;
const RIGHT: usize = 1;
