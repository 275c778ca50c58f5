use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{BREAK, Run, Runs, train};
use crate::rules::NO_TOKEN;

fn run(numbers: &[i32]) -> Run {
    Run::of(numbers.iter().copied())
}

/// The fewest of `tokens` that spell `numbers`, a break counting as one.
fn fewest(tokens: &[Vec<i32>], numbers: &[i32]) -> usize {
    let mut counts = vec![0];
    for end in 1..=numbers.len() {
        let fitting = tokens.iter().filter(|token| numbers[..end].ends_with(token));
        counts.push(
            1 + fitting.map(|token| counts[end - token.len()]).fold(counts[end - 1], usize::min),
        );
    }
    counts[numbers.len()]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_parse_spells_its_numbers_and_the_widest_is_the_shortest(
        learned in vec(vec(prop_oneof![Just(0), -1..2], 2..7), 0..30),
        numbers in vec(prop_oneof![9 => Just(0), 9 => -1..2, 1 => Just(BREAK)], 0..60),
    ) {
        let tokens = [vec![vec![-1], vec![0], vec![1]], learned].concat();
        let runs = Runs::new(tokens.iter().map(|token| run(token)).collect());
        for width in [1, 3, usize::MAX] {
            let spell = |token| if token == NO_TOKEN { vec![BREAK] } else { tokens[token as usize].clone() };
            let spelt: Vec<_> = runs.parse(&run(&numbers), width).into_iter().flat_map(spell).collect();
            prop_assert_eq!(&spelt, &numbers);
        }
        prop_assert_eq!(runs.parse(&run(&numbers), usize::MAX).len(), fewest(&tokens, &numbers));
    }
}

#[test]
fn training_finds_what_repeats_and_keeps_to_its_limits() {
    let episode = run(&[1, 0, 0, 1, 1, 0, 0, 0]);
    for (longest, budget, tokens) in [(8, 9, 1), (1, 9, 8), (8, 0, 8)] {
        let atoms = vec![run(&[0]), run(&[1])];
        let runs = train(&vec![episode.clone(); 5], atoms, longest, budget, |_| {});
        assert_eq!(runs.parse(&episode, 3).len(), tokens);
        assert!(runs.tokens().len() <= 2 + budget);
    }
}
