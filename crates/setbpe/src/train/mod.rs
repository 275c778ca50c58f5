//! The greedy trainer: merge the pair of tokens that shares the most weight of rows, and repeat.

mod members;
mod pages;
mod pairs;
mod table;

use self::pairs::Pairs;
use self::table::{Id, Table};
use crate::{ABSENT, Error, MAX_VOCAB_SIZE, Records, Vocabulary};

/// Where training stands after a merge.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Merges made.
    pub merges: usize,
    /// Merges that the vocabulary has room for.
    pub budget: usize,
    /// The weight of the rows that this merge was made in.
    pub count: u64,
    /// The weighted mean number of tokens in a row.
    pub tokens_per_action: f64,
}

/// What training did.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Rows trained on.
    pub records: usize,
    /// Their total weight.
    pub weight: u64,
    /// Tokens before any merge.
    pub atoms: usize,
    /// Merges made.
    pub merges: usize,
    /// Atoms plus merges.
    pub vocab_size: usize,
    /// The weighted mean number of tokens in a row, before any merge.
    pub tokens_per_action_initial: f64,
    /// The same after all merges.
    pub tokens_per_action: f64,
    /// The first over the second.
    pub compression: f64,
}

/// Learns merges until the vocabulary has `vocab_size` tokens, atoms included, or every row that has
/// weight is one token.
///
/// The pair with the highest weighted count merges first; among equals, the one with the smallest
/// (lower id, higher id).
pub fn train(records: &Records, vocab_size: usize) -> Result<(Vocabulary, Report), Error> {
    train_with_progress(records, vocab_size, |_| {})
}

/// [`train`], calling `on_merge` after each merge.
pub fn train_with_progress(
    records: &Records,
    vocab_size: usize,
    mut on_merge: impl FnMut(Progress),
) -> Result<(Vocabulary, Report), Error> {
    let atoms = records.bins().atoms();
    let budget = vocab_size.checked_sub(atoms).ok_or(Error::VocabTooSmall { vocab_size, atoms })?;
    if vocab_size > MAX_VOCAB_SIZE {
        return Err(Error::VocabTooLarge(vocab_size));
    }
    let weight = records.weights().iter().sum();
    let present = |row: &[i32]| row.iter().filter(|&&cell| cell != ABSENT).count() as u64;
    let initial: u64 =
        records.rows().zip(records.weights()).map(|(row, weight)| present(row) * weight).sum();
    let per_action = |tokens: u64| tokens as f64 / weight as f64;

    let (mut merges, mut tokens) = (Vec::new(), initial);
    let mut note = |pair, count| {
        merges.push(pair);
        tokens -= count;
        on_merge(Progress {
            merges: merges.len(),
            budget,
            count,
            tokens_per_action: per_action(tokens),
        });
    };
    // Narrow ids halve the table, whose cache misses are most of the time.
    if vocab_size + records.bins().dimensions() <= u16::LIMIT {
        merge_greedily::<u16>(records, budget, &mut note)?;
    } else {
        merge_greedily::<u32>(records, budget, &mut note)?;
    }

    let report = Report {
        records: records.weights().len(),
        weight,
        atoms,
        merges: merges.len(),
        vocab_size: atoms + merges.len(),
        tokens_per_action_initial: per_action(initial),
        tokens_per_action: per_action(tokens),
        compression: initial as f64 / tokens as f64,
    };
    Ok((Vocabulary::new(records.bins().clone(), merges)?, report))
}

fn merge_greedily<I: Id>(
    records: &Records,
    budget: usize,
    on_merge: &mut dyn FnMut([u32; 2], u64),
) -> Result<(), Error> {
    if budget == 0 {
        return Ok(());
    }
    let mut table = Table::<I>::new(records)?;

    // Pairs only ever lose weight, so one that is born under the last merge's count never matters.
    // The floor is a guess at that count, well under the mean; a wrong guess costs a recount.
    let lightest =
        records.weights().iter().copied().filter(|&weight| weight > 0).min().unwrap_or(1);
    let mergeable = records.cells().len() - records.weights().len();
    let mut floor = lightest.saturating_mul((mergeable / budget / 32).max(1) as u64);
    let mut pairs = Pairs::new(floor);
    table.count_atom_pairs(&mut pairs);

    let mut merges = 0;
    while merges < budget {
        if let Some((pair, count)) = pairs.take_best() {
            table.merge(pair, &mut pairs);
            on_merge(pair, count);
            merges += 1;
        } else if floor > lightest {
            floor = (floor / 16).max(lightest);
            pairs = Pairs::new(floor);
            table.count_pairs(&mut pairs);
        } else {
            break;
        }
    }
    Ok(())
}
