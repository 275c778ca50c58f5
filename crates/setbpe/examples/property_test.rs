//! A property test of your own, on the strategies of feature `proptest`.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use setbpe::{ABSENT, strategies};

fn main() {
    let records = strategies::bins(5, 9).prop_flat_map(|bins| strategies::records(&bins, 1..=40));
    let outcome = TestRunner::deterministic().run(&records, |records| {
        let (vocabulary, _) = setbpe::train(&records, records.bins().atoms() + 20)?;
        for row in records.rows() {
            let active: Vec<_> = row.iter().map(|&cell| cell != ABSENT).collect();
            prop_assert_eq!(vocabulary.decode_active(&vocabulary.encode(row)?, &active)?, row);
        }
        Ok(())
    });
    outcome.expect("every row comes back");
    println!("every row came back");
}
