//! Few tokens for some numbers: a search by the count of tokens, which follows the parses that have
//! come furthest.

use super::{BREAK, Run, Runs};
use crate::rules::NO_TOKEN;

#[derive(Clone, Copy)]
struct Reached {
    place: usize,
    /// The first mark from there on.
    mark: usize,
    token: u32,
    from: usize,
}

impl Runs {
    /// With a `width` of 1 each token is the longest that fits; with no limit, they are the fewest.
    pub(crate) fn parse(&self, numbers: &Run, width: usize) -> Vec<u32> {
        let mut reached = vec![Reached { place: 0, mark: 0, token: NO_TOKEN, from: 0 }];
        let mut best = 0;
        while reached[best].place < numbers.len {
            let level = best..reached.len();
            best = level.end;
            for from in level {
                self.extend(numbers, from, reached[from], |next| {
                    let rank = reached[best..].iter().take_while(|r| r.place > next.place).count();
                    let is_new = reached.get(best + rank).is_none_or(|r| r.place != next.place);
                    if rank < width && is_new {
                        reached.insert(best + rank, next);
                        reached.truncate(best.saturating_add(width));
                    }
                    rank < width
                });
            }
        }
        let path = std::iter::successors(Some(best), |&at| Some(reached[at].from));
        let mut tokens: Vec<_> =
            path.take_while(|&at| at > 0).map(|at| reached[at].token).collect();
        tokens.reverse();
        tokens
    }

    /// Offers the tokens that fit after `start`. `offer` says whether shorter ones are of any use.
    fn extend(
        &self,
        numbers: &Run,
        from: usize,
        start: Reached,
        mut offer: impl FnMut(Reached) -> bool,
    ) {
        let (mut place, mut node) = (start.place, 0);
        for mark in start.mark.. {
            let (next, number) = numbers.marks.get(mark).copied().unwrap_or((numbers.len, BREAK));
            if next == start.place && number == BREAK {
                offer(Reached { place: next + 1, mark: mark + 1, token: NO_TOKEN, from });
                return;
            }
            let (gap, endings) =
                (u32::try_from(next - place).unwrap_or(u32::MAX), &self.endings[node as usize]);
            let fitting = &endings[..endings.partition_point(|&(zeros, _)| zeros <= gap)];
            fitting.iter().rev().all(|&(zeros, token)| {
                offer(Reached { place: place + zeros as usize, mark, token, from })
            });
            let Some(&child) = self.edges.get(&(node, gap, number)) else { return };
            (place, node) = (next + 1, child);
        }
    }
}
