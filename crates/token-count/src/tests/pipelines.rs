//! Small tokenizers of every kind. Their tokens cross every place that might be taken for a cut.

use std::collections::BTreeMap;

use bitcannon::regexes;
use proptest::strategy::{Strategy, ValueTree};
use serde_json::{Value, json};

use super::{runner, stretches};
use crate::{TokenCounter, strategies};

pub(super) const ADDED: [&str; 8] =
    ["<s>", "<m>", "<r>", "of the", "分词器，", "Cache", "New▁York", "New  York"];

/// GPT-2's printable stand-in for a byte.
fn stand_in(byte: u8) -> String {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let code = if is_printable(&byte) {
        byte.into()
    } else {
        256 + (0..byte).filter(|byte| !is_printable(byte)).count() as u32
    };
    char::from_u32(code).unwrap().into()
}

/// BPE on one unsplit text: all tokens, and the merges.
fn train(mut symbols: Vec<String>, mut tokens: Vec<String>) -> (Vec<String>, Vec<[String; 2]>) {
    tokens.extend(symbols.clone());
    tokens.sort();
    tokens.dedup();
    let mut merges = Vec::new();
    while merges.len() < 300 {
        let mut counts = BTreeMap::new();
        symbols.windows(2).for_each(|two| *counts.entry((&two[0], &two[1])).or_insert(0) += 1);
        counts.retain(|(left, right), _| left.len() + right.len() <= 48);
        let ((left, right), _) = counts.into_iter().max_by_key(|&(_, count)| count).unwrap();
        let (pair, joined) = ([left.clone(), right.clone()], format!("{left}{right}"));
        symbols.dedup_by(|right, left| {
            [&*left, &*right] == pair.each_ref() && {
                left.push_str(right);
                true
            }
        });
        tokens.extend((!tokens.contains(&joined)).then_some(joined));
        merges.push(pair);
    }
    (tokens, merges)
}

fn ids(tokens: &[String]) -> Value {
    tokens.iter().cloned().zip(0..).collect::<BTreeMap<_, u32>>().into_iter().collect()
}

fn split(pattern: &str) -> Value {
    json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false})
}

fn replace(pattern: Value, content: &str) -> Value {
    json!({"type": "Replace", "pattern": pattern, "content": content})
}

fn build(normalizers: &[Value], pre_tokenizers: &[Value], model: &Value) -> TokenCounter {
    TokenCounter::from_json(&file(normalizers, pre_tokenizers, model)).unwrap()
}

/// From a folder whose config splits special tokens, turns on a prefix space and adds a token.
fn amended(class: &str, file: &str) -> TokenCounter {
    let config =
        json!({"tokenizer_class": class, "split_special_tokens": true, "add_prefix_space": true});
    let folder = tempfile::tempdir().unwrap();
    let write = |name, contents: &str| std::fs::write(folder.path().join(name), contents).unwrap();
    write("tokenizer.json", file);
    write("tokenizer_config.json", &config.to_string());
    write("added_tokens.json", r#"{"GATT": 6000}"#);
    TokenCounter::load(folder.path()).unwrap()
}

fn file(normalizers: &[Value], pre_tokenizers: &[Value], model: &Value) -> String {
    // The last of `ADDED` is no token, but becomes one where runs of spaces are rewritten.
    let flags = [
        [false; 4],
        [true, false, false, false],
        [false, true, false, false],
        [false, false, false, true],
        [false, false, false, true],
        [false, false, true, false],
        [false, false, false, true],
    ];
    let added: Vec<_> = (5000..).zip(ADDED).zip(flags).map(|((id, content), [lstrip, rstrip, single_word, normalized])| {
        json!({"id": id, "content": content, "lstrip": lstrip, "rstrip": rstrip, "single_word": single_word, "normalized": normalized, "special": !normalized})
    }).collect();
    let sequence = |key: &str, members: &[Value]| match members {
        [] => Value::Null,
        [only] => only.clone(),
        _ => json!({"type": "Sequence", key: members}),
    };
    let file = json!({
        "version": "1.0", "added_tokens": added, "model": model,
        "normalizer": sequence("normalizers", normalizers), "pre_tokenizer": sequence("pretokenizers", pre_tokenizers),
    });
    file.to_string()
}

/// Each with its name, and whether it should have cuts.
pub(super) fn all() -> Vec<(&'static str, TokenCounter, bool)> {
    let mut seeded = runner(1);
    let mut corpus: String = (0..40)
        .map(|_| strategies::text(50, &[]).new_tree(&mut seeded).unwrap().current())
        .collect();
    for units in stretches::COMMON {
        corpus += &stretches::run(units, 60, 1);
    }
    // Tokens across the ends of runs show where a pattern has split.
    corpus += &"的A的a\n \n/-/77".repeat(12);
    let (tokens, merges) =
        train(corpus.bytes().map(stand_in).collect(), (0..=255).map(stand_in).collect());
    let bytes = json!({"type": "BPE", "vocab": ids(&tokens), "merges": merges});
    let fallback = (0..=255).map(|byte| format!("<0x{byte:02X}>")).chain(["?".into()]).collect();
    let (tokens, merges) =
        train(corpus.replace(' ', "▁").chars().map(String::from).collect(), fallback);
    let bpe = |key: &str, value: Value| json!({"type": "BPE", "vocab": ids(&tokens), "merges": merges, "unk_token": "?", "fuse_unk": true, key: value});
    let scored: Vec<_> = (0..)
        .zip(&tokens)
        .map(|(id, token)| json!([token, -1.0 - f64::from(id % 7) / 3.0]))
        .collect();
    let unigram = json!({"type": "Unigram", "unk_id": 0, "vocab": scored});
    let pieces: Vec<_> =
        tokens.iter().flat_map(|token| [token.clone(), format!("##{token}")]).collect();
    let word_piece = json!({"type": "WordPiece", "unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 12, "vocab": ids(&pieces)});

    let plain = |name: &str| json!({"type": name});
    let byte_level = |prefix: bool, regex: bool| json!({"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": true, "use_regex": regex});
    let metaspace = |scheme: &str, split: bool| json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split});
    let gpt = |pattern| build(&[plain("NFC")], &[split(pattern), byte_level(false, false)], &bytes);
    let bert = json!({"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": null, "lowercase": true});
    let (digits, strip) = (
        json!({"type": "Digits", "individual_digits": false}),
        json!({"type": "Strip", "strip_left": true, "strip_right": true}),
    );
    let (spaces, runs) = (replace(json!({"String": " "}), "▁"), |content| {
        replace(json!({"Regex": " {2,}"}), content)
    });
    let albert = [
        replace(json!({"String": "``"}), "\""),
        plain("NFKD"),
        plain("StripAccents"),
        plain("Lowercase"),
        runs(" "),
    ];
    let deepseek = [
        split(regexes::DEEPSEEK_NUM),
        split(regexes::DEEPSEEK_CJK),
        split(regexes::DEEPSEEK_BIG),
        byte_level(false, false),
    ];
    let after_spaces = json!({"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": false});
    let falls_back = bpe("byte_fallback", true.into());
    vec![
        ("GPT-2", build(&[], &[byte_level(false, true)], &bytes), true),
        ("with a prefix space", build(&[plain("NFKC")], &[byte_level(true, true)], &bytes), true),
        ("with digits", build(&[], &[digits, byte_level(false, true)], &bytes), true),
        ("cl100k", gpt(regexes::CL100K), true),
        ("o200k", gpt(regexes::O200K), true),
        ("Qwen 3.5", gpt(regexes::QWEN35), true),
        ("Tekken", gpt(regexes::TEKKEN), true),
        ("Kimi", gpt(regexes::KIMI_K2), true),
        ("DeepSeek", build(&[], &deepseek, &bytes), true),
        ("BERT", build(&[bert], &[plain("BertPreTokenizer")], &word_piece), true),
        ("words", build(&[plain("NFD")], &[plain("Whitespace")], &word_piece), true),
        (
            "T5",
            build(
                &[plain("Nmt"), plain("NFKC"), strip, runs("▁")],
                &[metaspace("always", true)],
                &unigram,
            ),
            true,
        ),
        (
            "ALBERT",
            build(&albert, &[plain("WhitespaceSplit"), metaspace("always", true)], &unigram),
            true,
        ),
        (
            "Llama 2",
            build(&[json!({"type": "Prepend", "prepend": "▁"}), spaces.clone()], &[], &falls_back),
            true,
        ),
        ("Gemma", build(std::slice::from_ref(&spaces), &[after_spaces], &falls_back), true),
        (
            "Mistral",
            build(&[], &[metaspace("first", false)], &bpe("byte_fallback", false.into())),
            true,
        ),
        ("whole words first", build(&[spaces], &[], &bpe("ignore_merges", true.into())), false),
        ("unsplit Unigram", build(&[], &[metaspace("first", false)], &unigram), false),
        ("an unknown pattern", gpt(r"\S+\s\S+"), false),
        (
            "an unknown rewrite",
            build(&[replace(json!({"Regex": "a .*,"}), "")], &[byte_level(false, true)], &bytes),
            false,
        ),
        (
            "words after an unknown rewrite",
            build(&[replace(json!({"Regex": "a .*,"}), "")], &[plain("Whitespace")], &word_piece),
            false,
        ),
        ("amended GPT-2", amended("GPT2", &file(&[], &[byte_level(false, true)], &bytes)), true),
        ("amended T5", amended("T5", &file(&[], &[metaspace("always", true)], &unigram)), true),
    ]
}
