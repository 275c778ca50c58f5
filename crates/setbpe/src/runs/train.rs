//! Rounds of parsing the data and then trading the least used tokens for the most frequent pairs.
//! Unlike merging, this keeps no token that was only a step toward longer ones.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::{Run, Runs};
use crate::rules::NO_TOKEN;

/// Rounds once the vocabulary is full. More gain nothing.
const FULL_ROUNDS: usize = 3;
/// A run that was seen once says nothing about other episodes.
const FEWEST_USES: usize = 2;

/// `atoms` and then up to `budget` runs of up to `longest` numbers. `on_round` is told how many.
pub(crate) fn train(
    episodes: &[Run],
    atoms: Vec<Run>,
    longest: usize,
    budget: usize,
    mut on_round: impl FnMut(usize),
) -> Runs {
    let first_learned = atoms.len();
    // These spare the first rounds a token for every zero.
    let zeros = (1..=longest.ilog2()).map(|power| Run { len: 1 << power, marks: Vec::new() });
    let mut runs = Runs::new(atoms.into_iter().chain(zeros.take(budget)).collect());
    let (mut room, mut full_rounds) = (0, 0);
    while full_rounds < FULL_ROUNDS {
        room = budget.min(room + room / 2 + 32);
        full_rounds += usize::from(room == budget);
        // A small vocabulary needs only a part of the data.
        let part = episodes.iter().step_by((budget / room.max(1) / 2).max(1));

        let (mut uses, mut pairs) = (vec![0; runs.tokens.len()], HashMap::default());
        for tokens in part.map(|episode| runs.parse(episode, 1)) {
            for unbroken in tokens.split(|&token| token == NO_TOKEN) {
                unbroken.iter().for_each(|&token| uses[token as usize] += 1);
                unbroken
                    .windows(2)
                    .for_each(|two| *pairs.entry([two[0], two[1]]).or_insert(0) += 1);
            }
        }
        // A token's uses are certain, while pairs that overlap cannot all have theirs.

        let kept = (first_learned..uses.len())
            .filter(|&token| uses[token] >= FEWEST_USES)
            .map(|token| (2 * uses[token], [token as u32, NO_TOKEN]));
        let joined = pairs.into_iter().filter(|&(_, uses)| uses >= FEWEST_USES);
        let mut ranked: Vec<_> = kept.chain(joined.map(|(pair, uses)| (uses, pair))).collect();
        ranked.sort_unstable_by_key(|&(worth, pair)| (Reverse(worth), pair));

        let (tokens, mut seen) = (&runs.tokens, HashSet::default());
        let spell = |(_, [left, right]): (_, [u32; 2])| match tokens.get(right as usize) {
            Some(right) => tokens[left as usize].then(right),
            None => tokens[left as usize].clone(),
        };
        let learned = ranked
            .into_iter()
            .map(spell)
            .filter(|run| run.len <= longest && seen.insert(run.clone()));
        runs =
            Runs::new(tokens[..first_learned].iter().cloned().chain(learned.take(room)).collect());
        on_round(runs.tokens.len() - first_learned);
    }
    runs
}
