//! Counts of the pairs of tokens that could still win.
//!
//! A pair is born with its higher token, which owns it, and from then on only loses weight. So a
//! token's pairs lie together, and the heap needs one entry for each token, which may be stale.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// In the order of winning: count, then the lower token, then the higher.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Contender {
    count: u64,
    tokens: Reverse<[u32; 2]>,
    pair: usize,
}

#[derive(Clone, Copy)]
struct Link {
    owner: u32,
    /// Among the owner's pairs.
    position: u32,
}

pub(super) struct Pairs {
    /// A count under this may be too high, and its pair is not to be picked.
    floor: u64,
    counts: Vec<u64>,
    lower_tokens: Vec<u32>,
    /// By token: its pairs with lower tokens.
    owned: Vec<Range<usize>>,
    /// By token: its pairs with higher tokens.
    links: Vec<Vec<Link>>,
    heap: BinaryHeap<Contender>,
}

impl Pairs {
    pub(super) fn new(floor: u64) -> Self {
        Self {
            floor,
            counts: Vec::new(),
            lower_tokens: Vec::new(),
            owned: Vec::new(),
            links: Vec::new(),
            heap: BinaryHeap::new(),
        }
    }

    /// Adds the next token, with the weight that it shares with each of some lower ones.
    pub(super) fn add_token(&mut self, shared: impl IntoIterator<Item = (usize, u64)>) {
        let (owner, start) = (self.owned.len() as u32, self.counts.len());
        let floor = self.floor;
        shared.into_iter().filter(|&(_, count)| count >= floor).for_each(|(lower, count)| {
            self.links[lower].push(Link { owner, position: (self.counts.len() - start) as u32 });
            self.counts.push(count);
            self.lower_tokens.push(lower as u32);
        });
        self.owned.push(start..self.counts.len());
        self.links.push(Vec::new());
        self.nominate(owner);
    }

    /// Takes from each of `token`'s pairs the weight that `lost` has for its other token.
    pub(super) fn subtract(&mut self, token: u32, lost: &[u64]) {
        let owned = self.owned[token as usize].clone();
        for (count, &lower) in self.counts[owned.clone()].iter_mut().zip(&self.lower_tokens[owned])
        {
            *count -= lost[lower as usize];
        }
        let (links, mut kept) = (&mut self.links[token as usize], 0);
        for index in 0..links.len() {
            let link = links[index];
            let count =
                &mut self.counts[self.owned[link.owner as usize].start + link.position as usize];
            *count -= lost[link.owner as usize];
            links[kept] = link;
            kept += usize::from(*count >= self.floor);
        }
        links.truncate(kept);
    }

    /// Removes the winning pair, if any reaches the floor, and returns its tokens and count.
    pub(super) fn take_best(&mut self) -> Option<([u32; 2], u64)> {
        loop {
            let Contender { count, tokens: Reverse(tokens), pair } = self.heap.pop()?;
            let is_current = self.counts[pair] == count;
            if is_current {
                self.counts[pair] = 0;
            }
            self.nominate(tokens[1]);
            if is_current {
                return Some((tokens, count));
            }
        }
    }

    fn nominate(&mut self, owner: u32) {
        let owned = self.owned[owner as usize].clone();
        let Some(count) =
            self.counts[owned.clone()].iter().copied().max().filter(|&count| count >= self.floor)
        else {
            return;
        };
        let best = owned
            .filter(|&pair| self.counts[pair] == count)
            .min_by_key(|&pair| self.lower_tokens[pair]);
        self.heap.extend(best.map(|pair| Contender {
            count,
            tokens: Reverse([self.lower_tokens[pair], owner]),
            pair,
        }));
    }
}
