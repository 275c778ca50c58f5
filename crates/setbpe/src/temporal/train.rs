//! The rule with the most disjoint matches merges first; among equals, the smallest.
//!
//! A rule's matches are all there when its newer token is born, and then only dwindle. So they are
//! tallied once, as a bound, and counted exactly only when that bound comes to the top.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Grid, Rule};

/// A rule that was seen once says nothing about other episodes.
const FEWEST_MATCHES: usize = 2;

struct Trainer {
    grid: Grid,
    lookahead: usize,
    /// By token: the steps that it spans, and those where it was rooted when last looked for.
    spans: Vec<usize>,
    roots: Vec<Vec<u32>>,
    floor: usize,
    bounds: BinaryHeap<(usize, Reverse<Rule>)>,
    /// Counts by the other token, its side and the offset, and which of them are not zero.
    tally: Vec<u32>,
    tallied: Vec<usize>,
}

/// Up to `budget` rules. Episodes in `grid` are at least `lookahead` empty steps apart.
pub(crate) fn train(
    grid: Grid,
    spatial_tokens: usize,
    lookahead: usize,
    budget: usize,
    mut on_merge: impl FnMut(usize),
) -> Vec<Rule> {
    let mut roots = vec![Vec::new(); spatial_tokens];
    (0..grid.steps())
        .for_each(|step| grid.at(step).for_each(|token| roots[token as usize].push(step as u32)));
    // A guess at the last merge's count. Rarer rules are not kept; a wrong guess costs a new tally.
    let floor = (grid.tokens.len() / budget.max(1) / 32).max(FEWEST_MATCHES);
    let spans = vec![1; spatial_tokens];
    let mut trainer = Trainer {
        grid,
        lookahead,
        spans,
        roots,
        floor,
        bounds: BinaryHeap::new(),
        tally: Vec::new(),
        tallied: Vec::new(),
    };
    trainer.tally_all();

    let mut rules = Vec::new();
    while rules.len() < budget {
        if let Some(rule) = trainer.take_best() {
            trainer.merge(rule);
            rules.push(rule);
            on_merge(rules.len());
        } else if trainer.floor > FEWEST_MATCHES {
            trainer.floor = (trainer.floor / 8).max(FEWEST_MATCHES);
            trainer.tally_all();
        } else {
            break;
        }
    }
    rules
}

impl Trainer {
    fn tally_all(&mut self) {
        (0..self.roots.len() as u32).for_each(|token| self.tally(token));
    }

    /// Bounds the rules in which `token` is the newer of the two.
    fn tally(&mut self, token: u32) {
        let (grid, spans, lookahead) = (&self.grid, &self.spans, self.lookahead);
        self.roots[token as usize].retain(|&step| grid.find(step as usize, token).is_some());
        self.tally.resize((spans.len() + 1) * 2 * lookahead, 0);
        for step in self.roots[token as usize].iter().map(|&step| step as usize) {
            let first = step.saturating_sub(lookahead - spans[token as usize]);
            for (other_step, other) in grid.within(first..step + lookahead) {
                // Newer tokens and empty slots all count as the next token, which spares a branch.
                let index =
                    other.min(token + 1) as usize * 2 * lookahead + other_step + lookahead - step;
                self.tally[index] += 1;
                if self.tally[index] == 1 {
                    self.tallied.push(index);
                }
            }
        }
        for index in self.tallied.drain(..) {
            let (other, place) = ((index / (2 * lookahead)) as u32, index % (2 * lookahead));
            let (offset, count) =
                (place.abs_diff(lookahead), std::mem::take(&mut self.tally[index]) as usize);
            let [left, right] = if place > lookahead { [token, other] } else { [other, token] };
            let is_new =
                if place > lookahead { other <= token } else { offset > 0 && other < token };
            if is_new && count >= self.floor && offset + spans[right as usize] <= lookahead {
                self.bounds.push((count, Reverse([left, right, offset as u32])));
            }
        }
    }

    fn take_best(&mut self) -> Option<Rule> {
        loop {
            let (bound, Reverse(rule)) = self.bounds.pop()?;
            // Its tokens' own numbers are a bound too, which costs nothing.
            let mut count = rule[..2]
                .iter()
                .map(|&token| self.roots[token as usize].len())
                .fold(bound, usize::min);
            if count == bound {
                count = self.matches(rule).len();
            }
            if count == bound {
                return Some(rule);
            }
            self.bounds.extend((count >= self.floor).then_some((count, Reverse(rule))));
        }
    }

    /// The steps where a rule applies, going left to right.
    fn matches(&mut self, [left, right, offset]: Rule) -> Vec<u32> {
        let walks_left = self.roots[left as usize].len() <= self.roots[right as usize].len();
        let (walked, other) = if walks_left { (left, right) } else { (right, left) };
        let (grid, mut matches) = (&self.grid, Vec::new());
        self.roots[walked as usize].retain(|&step| {
            let is_there = grid.find(step as usize, walked).is_some();
            let other_step =
                if walks_left { Some(step + offset) } else { step.checked_sub(offset) };
            if let Some(other_step) =
                other_step.filter(|&at| is_there && grid.find(at as usize, other).is_some())
            {
                let is_taken = left == right
                    && matches
                        .iter()
                        .rev()
                        .take_while(|&&earlier| earlier + offset >= step)
                        .any(|&earlier| earlier + offset == step);
                matches.extend((!is_taken).then_some(step.min(other_step)));
            }
            is_there
        });
        matches
    }

    fn merge(&mut self, rule @ [left, right, offset]: Rule) {
        let (child, matches) = (self.roots.len() as u32, self.matches(rule));
        matches.iter().for_each(|&step| _ = self.grid.merge(step as usize, rule, child));
        self.spans
            .push(self.spans[left as usize].max(offset as usize + self.spans[right as usize]));
        self.roots.push(matches);
        self.tally(child);
    }
}
