use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;

use setbpe::{ABSENT, Bins, Records, Vocabulary, strategies, train, train_with_progress};

use crate::{model, runner};

fn assert_round_trip(vocabulary: &Vocabulary, row: &[i32], tokens: &[u32]) {
    let active: Vec<_> = row.iter().map(|&cell| cell != ABSENT).collect();
    let backwards: Vec<_> = tokens.iter().rev().copied().collect();
    assert_eq!(vocabulary.decode_active(&backwards, &active).unwrap(), row);
    assert_eq!(vocabulary.decode(tokens).ok().as_deref(), (!row.contains(&ABSENT)).then_some(row));
}

fn agrees_with_the_model(
    cases: u32,
    bins: impl Strategy<Value = Bins>,
    rows: RangeInclusive<usize>,
    merges: RangeInclusive<usize>,
) {
    let inputs = bins.prop_flat_map(move |bins| {
        (strategies::records(&bins, rows.clone()), merges.clone(), vec(strategies::row(&bins), 8))
    });
    let check = |(records, merges, unseen): (Records, usize, Vec<Vec<i32>>)| {
        let (bins, mut steps) = (records.bins(), Vec::new());
        let (vocabulary, report) =
            train_with_progress(&records, bins.atoms() + merges, |step| steps.push(step)).unwrap();
        prop_assert_eq!(vocabulary.merges(), model::train(&records, bins.atoms() + merges));
        prop_assert!(steps.iter().map(|step| step.merges).eq(1..=report.merges));

        let cells = [records.cells(), &unseen.concat()].concat();
        let encoded = vocabulary.encode_rows(&cells).unwrap();
        prop_assert_eq!(encoded.rows().len(), report.records + unseen.len());
        for (row, tokens) in cells.chunks(bins.dimensions()).zip(encoded.rows()) {
            prop_assert_eq!(tokens, model::encode(bins, vocabulary.merges(), row));
            prop_assert_eq!(tokens, vocabulary.encode(row).unwrap());
            assert_round_trip(&vocabulary, row, tokens);
        }
        let tokens: u64 = encoded
            .rows()
            .zip(records.weights())
            .map(|(row, weight)| row.len() as u64 * weight)
            .sum();
        prop_assert_eq!(report.tokens_per_action, tokens as f64 / report.weight as f64);

        let json = serde_json::to_string(&vocabulary).unwrap();
        prop_assert_eq!(serde_json::from_str::<Vocabulary>(&json).unwrap(), vocabulary);
        Ok(())
    };
    runner(cases).run(&inputs, check).unwrap();
}

#[test]
fn small_inputs_up_to_the_early_stop() {
    agrees_with_the_model(300, strategies::bins(6, 4), 1..=30, 0..=80);
}

#[test]
fn many_rows_and_few_merges() {
    agrees_with_the_model(12, strategies::bins(8, 5), 600..=1500, 1..=25);
}

#[test]
fn pairs_so_rare_that_they_are_counted_again() {
    agrees_with_the_model(8, Just(Bins::new([40; 4]).unwrap()), 1500..=2000, 8..=16);
}

#[test]
fn a_hundred_and_thirty_dimensions() {
    agrees_with_the_model(2, Just(Bins::new([2; 130]).unwrap()), 2..=3, 140..=160);
}

#[test]
fn ids_on_both_sides_of_sixteen_bits() {
    let near_the_limit = (4_020..4_096u32)
        .prop_map(|last| Bins::new([vec![4096; 15], vec![last]].concat()).unwrap());
    agrees_with_the_model(10, near_the_limit, 3..=6, 40..=70);
}

#[test]
fn more_than_65_536_merges() {
    let bins = Bins::new([4096; 3]).unwrap();
    let cells: Vec<_> = (0..40_000).flat_map(|n| [n % 4093, n % 4091, n % 4079]).collect();
    let (vocabulary, report) = train(&Records::aggregate(&bins, &cells).unwrap(), 200_000).unwrap();
    assert_eq!((report.merges, report.tokens_per_action), (80_000, 1.0));
    for (row, tokens) in cells.chunks(3).zip(vocabulary.encode_rows(&cells).unwrap().rows()) {
        assert_eq!((tokens.len(), vocabulary.decode(tokens).unwrap().as_slice()), (1, row));
    }
}

#[test]
fn aggregation_sorts_and_counts() {
    let bins = prop_oneof![strategies::bins(3, 3), strategies::bins(40, 70)];
    let inputs = bins
        .prop_flat_map(|bins| (vec(strategies::row(&bins), 3), Just(bins)))
        .prop_flat_map(|(rows, bins)| {
            // Rows that differ only late, past the cells that sorting packs.
            let spliced = (0..3usize, 0..3usize, 0..bins.dimensions())
                .prop_map(move |(head, tail, cut)| {
                    [&rows[head][..cut], &rows[tail][cut..]].concat()
                })
                .prop_filter("all absent", |row| row.iter().any(|&cell| cell != ABSENT));
            (Just(bins), vec(spliced, 1..40))
        });
    let check = |(bins, rows): (Bins, Vec<Vec<i32>>)| {
        let mut expected = BTreeMap::<&[i32], u64>::new();
        rows.iter().for_each(|row| *expected.entry(row).or_default() += 1);
        let records = Records::aggregate(&bins, &rows.concat()).unwrap();
        prop_assert!(records.rows().zip(records.weights().iter().copied()).eq(expected));
        Ok(())
    };
    runner(200).run(&inputs, check).unwrap();
}
