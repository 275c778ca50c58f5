//! Temporal merges beside a brute-force model.

use std::cmp::Reverse;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::{Grid, Rule, Temporal, train};

const SPATIAL: usize = 5;

/// The tokens of each step.
type Episode = Vec<Vec<u32>>;

/// Applies a rule left to right, and returns how often it matched.
fn apply(episode: &mut Episode, [left, right, offset]: Rule, child: u32) -> usize {
    let mut matches = 0;
    for step in 0..episode.len().saturating_sub(offset as usize) {
        let later = step + offset as usize;
        if episode[step].contains(&left) && episode[later].contains(&right) {
            episode[step]
                .iter_mut()
                .filter(|token| **token == left)
                .for_each(|token| *token = child);
            episode[later].retain(|&token| token != right);
            matches += 1;
        }
    }
    matches
}

fn model(episodes: &mut [Episode], lookahead: u32, budget: usize) -> Vec<Rule> {
    let (mut spans, mut rules) = (vec![1; SPATIAL], Vec::new());
    while rules.len() < budget {
        let tokens = spans.len() as u32;
        let all = (0..tokens * tokens * lookahead)
            .map(|n| [n % tokens, n / tokens % tokens, n / tokens / tokens]);
        let fitting = all.filter(|&[_, right, offset]| {
            offset > 0 && offset + spans[right as usize] <= lookahead
        });
        let matches = |rule| {
            episodes.iter().map(|episode| apply(&mut episode.clone(), rule, tokens)).sum::<usize>()
        };
        let Some((2.., Reverse(rule))) = fitting.map(|rule| (matches(rule), Reverse(rule))).max()
        else {
            break;
        };
        episodes.iter_mut().for_each(|episode| _ = apply(episode, rule, tokens));
        spans.push(spans[rule[0] as usize].max(rule[2] + spans[rule[1] as usize]));
        rules.push(rule);
    }
    rules
}

fn grid_of(episodes: &[Episode], gap: usize) -> Grid {
    let mut grid = Grid::new();
    for episode in episodes {
        episode.iter().chain(&vec![Vec::new(); gap]).for_each(|tokens| grid.push_step(tokens));
    }
    grid
}

#[test]
fn training_and_encoding_follow_the_model() {
    let step = prop_oneof![3 => Just(vec![0]), 2 => (1..3u32, 3..5u32).prop_map(|(a, b)| vec![a, b]), 1 => Just(vec![])];
    let check = |(episodes, lookahead, budget): (Vec<Episode>, usize, usize)| {
        let mut merged = episodes.clone();
        let rules = train(grid_of(&episodes, lookahead), SPATIAL, lookahead, budget, |_| {});
        prop_assert_eq!(&rules, &model(&mut merged, lookahead as u32, budget));
        for (episode, merged) in episodes.iter().zip(merged) {
            let mut grid = grid_of(std::slice::from_ref(episode), 0);
            Temporal::new(SPATIAL, rules.clone()).encode(&mut grid);
            prop_assert_eq!(
                (0..grid.steps()).map(|step| grid.at(step).collect()).collect::<Episode>(),
                merged
            );
        }
        Ok(())
    };
    let mut runner = TestRunner::new(Config {
        cases: 60,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    });
    runner.run(&(vec(vec(step, 0..40), 1..4), 1..6usize, 0..9usize), check).unwrap();
}
