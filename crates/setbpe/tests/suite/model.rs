//! Set-BPE as it is defined, with no thought for speed.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use setbpe::{ABSENT, Bins, Records};

/// A row's tokens in the order of their anchors.
fn atoms(bins: &Bins, row: &[i32]) -> Vec<u32> {
    let atom =
        |dimension: usize| bins.counts()[..dimension].iter().sum::<u32>() + row[dimension] as u32;
    (0..row.len()).filter(|&dimension| row[dimension] != ABSENT).map(atom).collect()
}

fn apply(tokens: &mut Vec<u32>, parents: [u32; 2], child: usize) {
    if let [Some(a), Some(b)] =
        parents.map(|parent| tokens.iter().position(|&token| token == parent))
    {
        tokens[a.min(b)] = child as u32;
        tokens.remove(a.max(b));
    }
}

pub(crate) fn train(records: &Records, vocab_size: usize) -> Vec<[u32; 2]> {
    let mut rows: Vec<_> = records.rows().map(|row| atoms(records.bins(), row)).collect();
    let mut merges = Vec::new();
    for child in records.bins().atoms()..vocab_size {
        let mut counts = BTreeMap::<_, u64>::new();
        for (row, weight) in rows.iter().zip(records.weights()).filter(|(_, weight)| **weight > 0) {
            for (index, &a) in row.iter().enumerate() {
                row[..index]
                    .iter()
                    .for_each(|&b| *counts.entry([a.min(b), a.max(b)]).or_default() += weight);
            }
        }
        let Some((best, _)) =
            counts.into_iter().max_by_key(|&(pair, count)| (count, Reverse(pair)))
        else {
            break;
        };
        rows.iter_mut().for_each(|row| apply(row, best, child));
        merges.push(best);
    }
    merges
}

pub(crate) fn encode(bins: &Bins, merges: &[[u32; 2]], row: &[i32]) -> Vec<u32> {
    let mut tokens = atoms(bins, row);
    (bins.atoms()..).zip(merges).for_each(|(child, &parents)| apply(&mut tokens, parents, child));
    tokens
}
