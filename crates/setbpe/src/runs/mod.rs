//! Tokens that are runs of consecutive numbers, wherever they start.
//!
//! A set's token belongs to its own dimensions, so only a share of the vocabulary is of use at any
//! place. A run serves at every place, and what is learned of one dimension serves the others.

mod parse;
#[cfg(test)]
mod tests;
mod train;

use foldhash::HashMap;

pub(crate) use self::train::train;

/// A number that is not zero, after its place.
pub(crate) type Mark = (usize, i32);

/// A number that no token holds. It is parsed as [`NO_TOKEN`](crate::rules::NO_TOKEN).
pub(crate) const BREAK: i32 = i32::MIN;

/// Numbers, most of them zero: a token's, or an episode's.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct Run {
    pub(crate) len: usize,
    /// In order.
    pub(crate) marks: Vec<Mark>,
}

impl Run {
    pub(crate) fn of(numbers: impl ExactSizeIterator<Item = i32>) -> Self {
        let len = numbers.len();
        Self { len, marks: numbers.enumerate().filter(|&(_, number)| number != 0).collect() }
    }

    /// Itself, in parts short enough to sample from.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Self> {
        const PIECE: usize = 1 << 14;
        (0..self.len).step_by(PIECE).map(|start| {
            let marks = self.marks[self.marks.partition_point(|mark| mark.0 < start)..].iter();
            let marks = marks.map(|&(place, number)| (place - start, number));
            Self {
                len: PIECE.min(self.len - start),
                marks: marks.take_while(|mark| mark.0 < PIECE).collect(),
            }
        })
    }

    fn then(&self, next: &Self) -> Self {
        let later = next.marks.iter().map(|&(place, number)| (self.len + place, number));
        Self { len: self.len + next.len, marks: self.marks.iter().copied().chain(later).collect() }
    }
}

/// A vocabulary as a trie, whose edges are some zeros and then a number.
#[derive(Clone)]
pub(crate) struct Runs {
    tokens: Vec<Run>,
    edges: HashMap<(u32, u32, i32), u32>,
    /// By node: the tokens that are its path and then so many zeros, fewest first.
    endings: Vec<Vec<(u32, u32)>>,
}

impl Runs {
    /// `tokens` include each single number that will be parsed. None is empty.
    pub(crate) fn new(tokens: Vec<Run>) -> Self {
        let (mut edges, mut endings) = (HashMap::default(), vec![Vec::new()]);
        for (token, run) in (0..).zip(&tokens) {
            let (mut node, mut next) = (0, 0);
            for &(place, number) in &run.marks {
                node = *edges.entry((node, (place - next) as u32, number)).or_insert_with(|| {
                    endings.push(Vec::new());
                    endings.len() as u32 - 1
                });
                next = place + 1;
            }
            endings[node as usize].push(((run.len - next) as u32, token));
        }
        endings.iter_mut().for_each(|endings| endings.sort_unstable());
        Self { tokens, edges, endings }
    }

    pub(crate) fn tokens(&self) -> &[Run] {
        &self.tokens
    }
}
