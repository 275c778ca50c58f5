//! Every way to count equals one full encode.

mod pipelines;
mod stretches;

use std::io::Read;
use std::sync::LazyLock;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tokenizers::Token;

pub(crate) use self::stretches::record_work;
use crate::{Error, MAX_UNCUT_BYTES, TokenCounter, strategies};

static PIPELINES: LazyLock<Vec<(&str, TokenCounter, bool)>> = LazyLock::new(pipelines::all);

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..Config::default()
    })
}

fn text(fragments: usize) -> impl Strategy<Value = String> {
    strategies::text(fragments, &pipelines::ADDED)
}

fn whole(counter: &TokenCounter, text: &str) -> Vec<u32> {
    let mut tokens = Vec::new();
    counter.tokenizer.encode_into(text, &counter.options, &mut tokens).unwrap();
    tokens.into_iter().map(Token::id).collect()
}

fn for_each_pipeline<S: Strategy>(
    cases: u32,
    inputs: S,
    check: impl Fn(&TokenCounter, S::Value) -> Result<(), TestCaseError>,
) {
    for (name, counter, _) in &*PIPELINES {
        runner(cases)
            .run(&inputs, |input| check(counter, input))
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

fn check_every_cut(counter: &TokenCounter, text: String) -> Result<(), TestCaseError> {
    let parts = counter
        .parts(&text, 0..text.len(), 1)
        .map(|part| counter.encode_part(&text, part).unwrap());
    prop_assert_eq!(parts.flatten().collect::<Vec<_>>(), whole(counter, &text));
    Ok(())
}

#[test]
fn every_cut_keeps_the_ids() {
    for_each_pipeline(300, text(30), check_every_cut);
    for (name, counter, has_cuts) in &*PIPELINES {
        let sample = "the 7 a, кэш x_y camelCase naïve 缓存。\n的 3.14 a\n";
        assert_eq!(
            (counter.has_cuts(), counter.cuts.within(sample, 0..99).count() > 1),
            (*has_cuts, *has_cuts),
            "{name}"
        );
    }
}

#[cfg(feature = "hub")]
#[test]
#[ignore = "needs the hub"]
fn every_cut_keeps_the_ids_of_tokenizers_from_the_hub() {
    for model in [
        "openai-community/gpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "google-bert/bert-base-uncased",
        "google-t5/t5-small",
        "FacebookAI/xlm-roberta-base",
    ] {
        let counter = TokenCounter::load(model).unwrap();
        assert!(counter.cuts.within("缓存，分词器。\n缓存", 0..99).next().is_some(), "{model}");
        let texts =
            strategies::text(30, &["<|endoftext|>", "<|im_end|>", "[MASK]", "<mask>", "</s>"]);
        runner(1000)
            .run(&texts, |text| check_every_cut(&counter, text))
            .unwrap_or_else(|error| panic!("{model}: {error}"));
    }
}

#[test]
fn budgets_prefixes_and_chunks() {
    for_each_pipeline(25, (text(120), 0..150usize), |counter, (text, budget)| {
        let count = |text: &str| whole(counter, text).len();
        let is_tight = |text: &str, len: usize| {
            count(&text[..len]) <= budget
                && (len == text.len() || count(&text[..text.ceil_char_boundary(len + 1)]) > budget)
        };
        let total = count(&text);
        for budget in [budget, total, total.saturating_sub(1)] {
            prop_assert_eq!(
                counter.count_within(&text, budget)?,
                (total <= budget).then_some(total)
            );
        }
        prop_assert!(is_tight(&text, counter.prefix(&text, budget)?.len()));
        prop_assert_eq!(counter.prefix(&text, total)?, &text);
        let mut rest = &*text;
        for chunk in counter.chunks(&text, budget) {
            match chunk {
                Ok(chunk) => {
                    prop_assert!(!chunk.is_empty() && is_tight(rest, chunk.len()));
                    rest = rest.strip_prefix(chunk).unwrap();
                }
                Err(error) => {
                    prop_assert!(
                        matches!(error, Error::BudgetTooSmall { .. }) && is_tight(rest, 0),
                        "{}",
                        error
                    );
                    rest = "";
                }
            }
        }
        prop_assert_eq!(rest, "");
        Ok(())
    });
}

#[test]
fn a_running_count_follows_any_edits() {
    let edit = prop::option::weighted(0.3, any::<[Index; 2]>());
    for_each_pipeline(6, vec((text(90), edit), 1..16), |counter, steps| {
        let (mut running, mut text) = (counter.running(), String::new());
        for (new, edit) in steps {
            let count = if let Some([start, len]) = edit {
                let start = text.floor_char_boundary(start.index(text.len() / 2 + 1));
                text.replace_range(
                    start..text.floor_char_boundary(start + len.index(100)),
                    &new[..new.floor_char_boundary(9)],
                );
                running.set(&text)?
            } else {
                text += &new;
                running.push(&new)?
            };
            prop_assert_eq!((count, running.text()), (whole(counter, &text).len(), &*text));
        }
        Ok(())
    });
}

#[test]
fn long_texts_and_readers() {
    let mut seeded = runner(1);
    let sample: String =
        (0..60).map(|_| text(200).new_tree(&mut seeded).unwrap().current()).collect();
    let text = sample.repeat(600_000 / sample.len() + 1);
    for (name, counter, _) in PIPELINES
        .iter()
        .filter(|(name, ..)| ["GPT-2", "Llama 2", "an unknown rewrite"].contains(name))
    {
        let ids = whole(counter, &text);
        assert!(counter.encode(&text).unwrap() == ids, "{name}");
        assert_eq!(
            [
                counter.count(&text).unwrap(),
                counter.count_reader(text.as_bytes()).unwrap() as usize
            ],
            [ids.len(); 2],
            "{name}"
        );
    }
}

#[test]
fn a_reader_names_bad_bytes_and_refuses_what_it_cannot_cut() {
    let (counter, good) = (&PIPELINES[0].1, "缓存，".repeat(30_000));
    for bad in [&b"\xff more"[..], b"\xe7\xbc"] {
        assert!(matches!(
            counter.count_reader(good.as_bytes().chain(bad)),
            Err(Error::NotUtf8 { offset: 270_000 })
        ));
    }
    let endless = std::io::repeat(b'a').take(2 * MAX_UNCUT_BYTES as u64);
    assert!(matches!(PIPELINES[18].1.count_reader(endless), Err(Error::NoCut { offset: 0 })));
}
