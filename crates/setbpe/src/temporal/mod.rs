//! Merges across steps. Rule (left, right, offset) joins a token rooted at some step with one rooted
//! `offset` steps later, and the child is rooted where `left` was.

mod encode;
mod grid;
#[cfg(test)]
mod tests;
mod train;

use foldhash::HashMap;

pub(crate) use self::grid::Grid;
pub(crate) use self::train::train;

pub(crate) type Rule = [u32; 3];

/// The most steps that a token may span.
pub(crate) const MAX_LOOKAHEAD: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Temporal {
    first_child: u32,
    rules: Vec<Rule>,
    children: HashMap<Rule, u32>,
    /// By token: the offsets at which it is some rule's left, and some rule's right, as bits.
    offsets: Vec<[u64; 2]>,
}

impl Temporal {
    /// Each rule is of earlier tokens, with an offset under [`MAX_LOOKAHEAD`].
    pub(crate) fn new(spatial_tokens: usize, rules: Vec<Rule>) -> Self {
        let first_child = spatial_tokens as u32;
        let mut offsets = vec![[0; 2]; spatial_tokens + rules.len()];
        for &[left, right, offset] in &rules {
            offsets[left as usize][0] |= 1 << offset;
            offsets[right as usize][1] |= 1 << offset;
        }
        // Of two equal rules the first applies, so it goes in last.
        let children =
            (0..rules.len()).rev().map(|rank| (rules[rank], first_child + rank as u32)).collect();
        Self { first_child, rules, children, offsets }
    }

    pub(crate) fn rules(&self) -> &[Rule] {
        &self.rules
    }
}
