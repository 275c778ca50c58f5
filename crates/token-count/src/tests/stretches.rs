//! Long stretches with no cut are counted exactly, in work that grows with their length.

use std::cell::Cell;
use std::io::Read;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::json;

use super::{PIPELINES, for_each_pipeline, text, whole};
use crate::counter::LONGEST_WHOLE_PART;
use crate::{Error, MAX_UNCUT_BYTES, TokenCounter};

/// What people's runs are made of.
pub(super) const COMMON: [&[&str]; 10] = [
    &["A", "C", "G", "T"],
    &["a", "c", "g", "t"],
    &["0", "2", "7"],
    &["-"],
    &[" "],
    &["\n"],
    &["缓存", "的", "分词"],
    &["🔥", "👩\u{200d}🔬", "❤\u{fe0f}"],
    &["น้ำ", "ที่", "ก"],
    &["a", "f", "0", "7"],
];
/// Runs whose words depend on distant text, or that hold added tokens.
const TRICKY: [&[&str]; 13] = [
    &["A"],
    &["a"],
    &["/"],
    &["'s"],
    &["`"],
    &["❤\u{fe0f}"],
    &["\u{301}", "\u{323}"],
    &["\n", "/"],
    &[" ", "\t", "\n"],
    &["A", "的"],
    &["🔥", "🔥", " "],
    &["<s>"],
    &["<s>", "<m>", "<r>", "Cache", " ", "_"],
];
/// Texts before and after a run that change how it is split.
const EDGES: [&str; 14] =
    ["", "a", "A", "的", "e", "\n", "-\n", " ", "/", "1", "\u{301}", "<m>", "<r>", "'"];

/// Bytes that this thread has had tokenized.
#[derive(Clone, Copy, Default)]
struct Work {
    total: usize,
    most_at_once: usize,
}

thread_local!(static WORK: Cell<Work> = Cell::default());

pub(crate) fn record_work(bytes: usize) {
    let Work { total, most_at_once } = WORK.get();
    WORK.set(Work { total: total + bytes, most_at_once: most_at_once.max(bytes) });
}

/// What `task` has tokenized, on one thread.
fn work_of(task: impl FnOnce() + Send) -> Work {
    let thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    thread.install(|| {
        task();
        WORK.get()
    })
}

/// At least so many bytes of `units`, in an order that `seed` decides.
pub(super) fn run(units: &[&str], bytes: usize, mut seed: u64) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        text += units[(seed >> 33) as usize % units.len()];
    }
    text
}

/// Runs, in the pieces that they are pushed in.
fn pushes() -> impl Strategy<Value = Vec<String>> {
    let units = select([&COMMON[..], &TRICKY].concat());
    let edge = prop_oneof![3 => select(&EDGES[..]).prop_map(String::from), 1 => text(4)];
    let stretch = (edge, units, vec(1..1400usize, 1..7), any::<u64>());
    (vec(stretch, 1..4), vec(select(&EDGES[..]), 3)).prop_map(|(stretches, last)| {
        let mut pushes = Vec::new();
        for (edge, units, sizes, seed) in stretches {
            pushes.push(edge);
            pushes.extend(sizes.into_iter().map(|size| run(units, size, seed ^ size as u64)));
        }
        pushes.extend(last.into_iter().map(String::from));
        pushes
    })
}

fn counter(name: &str) -> &'static TokenCounter {
    &PIPELINES.iter().find(|(known, ..)| *known == name).unwrap().1
}

#[test]
fn a_running_count_is_exact_within_runs_and_past_their_ends() {
    for_each_pipeline(10, (pushes(), any::<Index>()), |counter, (pushes, kept)| {
        let mut running = counter.running();
        for more in &pushes {
            prop_assert_eq!(running.push(more)?, whole(counter, running.text()).len());
        }
        let text = pushes.concat();
        let kept = &text[..text.floor_char_boundary(kept.index(text.len()))];
        for edge in ["a", "\n", "A"] {
            let changed = format!("{kept}{edge}");
            prop_assert_eq!(running.set(&changed)?, whole(counter, &changed).len());
        }
        Ok(())
    });
}

#[test]
fn a_run_is_exact_between_any_two_edges() {
    for name in ["o200k", "cl100k"] {
        let counter = counter(name);
        for unit in ["A", "的", " ", "\n", "/", "7"] {
            for before in ["a", "的", "-\n", "1"] {
                let mut running = counter.running();
                let start = format!("{before}{}", run(&[unit], 2100, 0));
                for after in ["a", "Aa", "\n", " \n", "--", "<m>"] {
                    running.set(&start).unwrap();
                    let count = running.push(after).unwrap();
                    let expected = whole(counter, running.text()).len();
                    assert_eq!(count, expected, "{name}: {before:?}, {unit:?}, {after:?}");
                }
            }
        }
    }
}

#[test]
fn pushing_or_setting_takes_work_that_does_not_grow_with_the_run() {
    for name in ["GPT-2", "o200k", "DeepSeek", "BERT", "T5", "Llama 2", "Gemma"] {
        for units in COMMON {
            let counter = counter(name);
            let mut pushed = counter.running();
            let mut sent = counter.running();
            let mut text = format!("See:\n{}", run(units, 12_000, 1));
            pushed.push(&text).unwrap();
            sent.set(&format!("{text}_")).unwrap();
            sent.set(&format!("{text}. Over")).unwrap();
            let work = work_of(|| {
                for seed in 0..8 {
                    let more = run(units, 200, seed);
                    text += &more;
                    pushed.push(&more).unwrap();
                    sent.set(&format!("{text}. Over")).unwrap();
                }
            });
            assert!(work.most_at_once < 4000, "{name}, {units:?}: {}", work.most_at_once);
            assert!(work.total < 16 * 5000, "{name}, {units:?}: {}", work.total);
            assert_eq!(pushed.count(), whole(counter, &text).len());
        }
    }
}

#[test]
fn a_long_run_is_never_tokenized_in_one_piece() {
    let bytes = 2 * LONGEST_WHOLE_PART;
    for (name, units) in
        [("GPT-2", COMMON[0]), ("cl100k", COMMON[2]), ("Llama 2", COMMON[3]), ("BERT", COMMON[1])]
    {
        let counter = counter(name);
        let text = format!("See {}\nand more", run(units, bytes, 1));
        let ids = whole(counter, &text);
        let work = work_of(|| {
            assert!(counter.encode(&text).unwrap() == ids, "{name}");
            assert_eq!(counter.count(&text).unwrap(), ids.len(), "{name}");
            assert_eq!(counter.count_reader(text.as_bytes()).unwrap(), ids.len() as u64, "{name}");
        });
        assert!(work.most_at_once < bytes / 4, "{name}: {}", work.most_at_once);
    }
}

#[test]
fn a_reader_counts_a_run_past_the_limit() {
    let run = std::io::repeat(b'a').take(3 * MAX_UNCUT_BYTES as u64 / 2);
    let counter = counter("words");
    let expected = whole(counter, &format!("the {} the", "a".repeat(100))).len();
    let count = counter.count_reader(b"the ".chain(run).chain(&b" the"[..])).unwrap();
    assert_eq!(count, expected as u64);
}

#[test]
fn a_long_word_of_a_unigram_model_is_counted_in_windows_to_its_end() {
    let counter = counter("T5");
    let text = format!("{}🔥 🔥<s>a", run(COMMON[0], LONGEST_WHOLE_PART, 1));
    let expected = whole(counter, &text).len();
    let work = work_of(|| assert_eq!(counter.count(&text).unwrap(), expected));
    assert!(work.most_at_once < text.len() / 3, "{}", work.most_at_once);
}

#[test]
fn a_run_of_special_tokens_that_are_split_is_counted_in_windows() {
    let text = run(&["<s>", "<m>"], LONGEST_WHOLE_PART + 1, 1);
    for name in ["amended GPT-2", "amended T5"] {
        let counter = counter(name);
        let expected = whole(counter, &text).len();
        let work = work_of(|| assert_eq!(counter.count(&text).unwrap(), expected, "{name}"));
        assert!(work.most_at_once < text.len() / 3, "{name}: {}", work.most_at_once);
    }
}

#[test]
fn an_unknown_character_does_not_end_a_word_of_a_unigram_model() {
    // Rounding breaks the tie of `a aa` with `aa a`, so it depends on the score of all the word before.
    let vocab = json!([["<unk>", 0.0], ["▁", -1.1], ["a", -1.3], ["aa", -1.7]]);
    let file = json!({
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": "<unk>", "single_word": false, "lstrip": false,
                          "rstrip": false, "normalized": false, "special": true}],
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": true},
        "model": {"type": "Unigram", "unk_id": 0, "vocab": vocab},
    });
    let counter = TokenCounter::from_json(&file.to_string()).unwrap();
    let text = run(&["aaaaaaaaaaa?"], 140_000, 1);
    let ids = whole(&counter, &text);
    assert!(counter.encode(&text).unwrap() == ids);
    assert_eq!(counter.count(&text).unwrap(), ids.len());
}

#[test]
fn ordinary_words_pass_the_limit_though_they_have_no_cuts() {
    let counter = counter("words after an unknown rewrite");
    let line = format!("{} ", "b".repeat(63));
    let lines = MAX_UNCUT_BYTES / line.len() + 20_000;
    let count = counter.count_reader(line.repeat(lines).as_bytes()).unwrap();
    assert_eq!(count, (lines * whole(counter, &line).len()) as u64);
}

#[test]
fn a_budget_check_stops_within_a_run() {
    let counter = counter("GPT-2");
    let text = run(COMMON[0], 2_000_000, 1);
    let work = work_of(|| {
        assert!(!counter.fits(&text, 100).unwrap());
        let len = counter.prefix(&text, 100).unwrap().len();
        assert!(whole(counter, &text[..len]).len() <= 100);
        assert!(whole(counter, &text[..len + 1]).len() > 100);
    });
    assert!(work.total < 100_000, "{}", work.total);
}

#[test]
fn what_cannot_be_divided_is_refused_by_every_call_without_encoding_it() {
    let counter = counter("unsplit Unigram");
    let text = "a".repeat(MAX_UNCUT_BYTES + 1);
    let mut running = counter.running();
    let before = running.push("the").unwrap();
    let work = work_of(|| {
        for error in [
            counter.count(&text).unwrap_err(),
            counter.encode(&text).unwrap_err(),
            counter.count_batch(&["a", &text]).unwrap_err(),
            counter.fits(&text, 10).unwrap_err(),
            counter.count_reader(text.as_bytes()).unwrap_err(),
            running.push(&text).unwrap_err(),
            running.set(&text).unwrap_err(),
        ] {
            assert!(matches!(error, Error::NoCut { offset: 0 }), "{error}");
        }
    });
    assert!(work.total < 10, "{}", work.total);
    assert_eq!(running.push("").unwrap(), before);
}
