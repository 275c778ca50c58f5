//! token-count through its public API.

use std::fs;
use std::path::Path;

use burn::tensor::Device;
use futures_lite::future::block_on;
use serde_json::json;
use tempfile::TempDir;
use token_count::{BatchOptions, Error, KvGeometry, Model, TokenCounter};

/// A word-level tokenizer whose file asks for padding, truncation and a leading special token.
fn tokenizer_json(first_word: &str) -> String {
    let template = json!([{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
    let pair =
        json!([{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]);
    json!({
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 3, "strategy": "LongestFirst", "stride": 0},
        "padding": {"strategy": {"Fixed": 3}, "direction": "Right", "pad_to_multiple_of": null,
                    "pad_id": 0, "pad_type_id": 0, "pad_token": "<s>"},
        "added_tokens": [{"id": 0, "content": "<s>", "single_word": false, "lstrip": false,
                          "rstrip": false, "normalized": false, "special": true}],
        "normalizer": null,
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "TemplateProcessing", "single": template, "pair": pair,
                           "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}},
        "decoder": null,
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"<s>": 0, "?": 1, first_word: 2, "b": 3, "far": 9}},
    })
    .to_string()
}

fn folder_with(contents: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tokenizer.json"), contents).unwrap();
    folder
}

fn counter() -> TokenCounter {
    TokenCounter::load(folder_with(&tokenizer_json("a")).path()).unwrap()
}

#[test]
fn text_is_not_padded_cut_or_framed() {
    let counter = counter();
    assert_eq!(counter.encode("a b a b <s> zzz").unwrap(), [2, 3, 2, 3, 0, 1]);
    assert_eq!(counter.count_batch(&["", "a", "a a a a a"]).unwrap(), [0, 1, 5]);
}

#[test]
fn decoding_skips_special_tokens_and_refuses_unknown_ones() {
    let counter = counter();
    assert_eq!(counter.decode(&[0, 2, 9]).unwrap(), "a far");
    assert!(matches!(counter.decode(&[2, 4]), Err(Error::UnknownId { id: 4, position: 1 })));
    assert!(matches!(counter.decode_batch(&[[2], [u32::MAX]]), Err(Error::UnknownId { .. })));
}

#[test]
fn large_batches_keep_their_order() {
    let counter = counter();
    let texts: Vec<_> = (0..300).map(|words| vec!["b"; words].join(" ")).collect();
    assert!(counter.count_batch(&texts).unwrap().into_iter().eq(0..300));
    assert_eq!(counter.decode_batch(&counter.encode_batch(&texts).unwrap()).unwrap(), texts);
}

#[test]
fn async_forms_need_no_runtime_and_can_change_threads() {
    fn sendable<F: Future + Send>(future: F) -> F::Output {
        block_on(future)
    }
    let folder = folder_with(&tokenizer_json("a"));
    let counter = sendable(TokenCounter::shared_async(folder.path())).unwrap();
    assert_eq!(sendable(counter.count_async("a b")).unwrap(), 2);
    assert_eq!(sendable(counter.encode_async("a b")).unwrap(), [2, 3]);
    assert_eq!(sendable(counter.decode_async([2, 3])).unwrap(), "a b");
}

#[test]
fn each_model_is_shared_apart_and_failures_are_not_kept() {
    let (first, second) = (folder_with(&tokenizer_json("a")), folder_with("{"));
    let id_of_a = |folder: &TempDir| {
        TokenCounter::shared(folder.path()).map(|counter| counter.encode("a").unwrap()[0])
    };
    assert_eq!(id_of_a(&first).unwrap(), 2);
    assert!(matches!(id_of_a(&second), Err(Error::BadTokenizer { .. })));
    for folder in [&first, &second] {
        fs::write(folder.path().join("tokenizer.json"), tokenizer_json("other")).unwrap();
    }
    assert_eq!((id_of_a(&first).unwrap(), id_of_a(&second).unwrap()), (2, 1));
    TokenCounter::clear_shared();
    assert_eq!(id_of_a(&first).unwrap(), 1);
}

#[test]
fn a_file_loads_under_any_name_and_with_a_byte_order_mark() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("\u{feff}{}\r\n", tokenizer_json("a"))).unwrap();
    assert_eq!(TokenCounter::load(file.path().to_str().unwrap()).unwrap().count("a b").unwrap(), 2);
}

#[test]
fn what_cannot_be_loaded_is_an_error() {
    let empty_folder = tempfile::tempdir().unwrap();
    assert!(matches!(TokenCounter::load(empty_folder.path()), Err(Error::MissingFile(_))));
    assert!(matches!(TokenCounter::load(Path::new("org/name")), Err(Error::MissingFile(_))));
    for not_an_id in ["", "./typo", "../org", "a/b/c", "org/tokenizer.json", "a b", "org/name?x"] {
        assert!(matches!(TokenCounter::load(not_an_id), Err(Error::NoSuchModel(_))), "{not_an_id}");
    }
    assert!(
        TokenCounter::load(folder_with("").path()).unwrap_err().to_string().contains("it is empty")
    );
}

#[test]
fn kv_memory() {
    let geometry = KvGeometry { layers: 32, kv_heads: 8, head_dim: 128, element_bytes: 2 };
    assert_eq!((geometry.bytes(1).unwrap(), geometry.gib(4096).unwrap()), (128 << 10, 0.5));
    assert!(matches!(geometry.bytes(usize::MAX), Err(Error::Overflow { .. })));
}

#[test]
#[ignore = "needs the hub"]
fn from_the_hub() {
    let gpt2 = TokenCounter::load(Model::Hub("openai-community/gpt2".into())).unwrap();
    assert_eq!(gpt2.encode("Hello world").unwrap(), [15496, 995]);
    // Its file pads and truncates everything to 128 tokens.
    let minilm = TokenCounter::load("sentence-transformers/all-MiniLM-L6-v2").unwrap();
    assert_eq!(minilm.count_batch(&["word".into(), "word ".repeat(500)]).unwrap(), [1, 500]);
}

kindling_tensor::test_on_backends!(a_batch_is_padded_and_masked);

fn a_batch_is_padded_and_masked(device: &Device) {
    let as_lists = |options| {
        let batch = counter().batch(&["a b a b", "", "b"], options, device).unwrap();
        let ids: Vec<u32> = batch.ids.to_data().iter().collect();
        (ids, batch.attention_mask.int().sum_dim(1).to_data().iter().collect::<Vec<u32>>())
    };
    assert_eq!(
        as_lists(BatchOptions::default()),
        (vec![2, 3, 2, 3, 0, 0, 0, 0, 3, 0, 0, 0], vec![4, 0, 1])
    );
    let framed = as_lists(BatchOptions { pad_id: 9, pad_left: true, special_tokens: true });
    assert_eq!(framed, (vec![0, 2, 3, 2, 3, 9, 9, 9, 9, 0, 9, 9, 9, 0, 3], vec![5, 1, 2]));
}
