//! A model's whole folder. The expected ids and texts are those of transformers 5.27.

use std::fs;

use burn::tensor::Device;
use serde_json::{Value, json};
use tempfile::TempDir;
use token_count::{BatchOptions, Chat, ChatTemplate, Error, TokenCounter};

/// `files` maps names to JSON or to text. Unless it has a `tokenizer.json`, that is [`letters`].
fn folder(mut files: Value) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let files = files.as_object_mut().unwrap();
    files.entry("tokenizer.json").or_insert_with(letters);
    for (name, contents) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.as_str().map_or_else(|| contents.to_string(), Into::into))
            .unwrap();
    }
    folder
}

/// A byte-level tokenizer, in which `Ġ` is a space. Its one added token, `<a>`, is special.
fn letters() -> Value {
    json!({
        "version": "1.0",
        "added_tokens": [{"id": 5, "content": "<a>", "single_word": false, "lstrip": false,
                          "rstrip": false, "normalized": false, "special": true}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
        "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "<": 2, ">": 3, "Ġ": 4}, "merges": []},
    })
}

fn counter(files: Value) -> TokenCounter {
    TokenCounter::load(folder(files).path()).unwrap()
}

fn encode(files: Value, text: &str) -> Vec<u32> {
    counter(files).encode(text).unwrap()
}

fn configured(config: Value) -> Value {
    json!({"tokenizer_config.json": config})
}

fn render(files: Value, tools: Option<Vec<Value>>) -> Result<String, Error> {
    let mut chat = Chat { tools, ..Chat::default() };
    chat.push("user", "");
    ChatTemplate::load(folder(files).path())?.render(&chat)
}

#[test]
fn the_config_adds_tokens_and_overrides_flags() {
    let decoder = json!({
        "10": {"content": "<bb>"},
        "9": {"content": "<b>", "special": true},
        "5": {"content": "<a>", "lstrip": true, "special": false},
    });
    let counter = counter(configured(json!({"added_tokens_decoder": decoder})));
    assert_eq!(counter.encode("a <a><bb><b>").unwrap(), [0, 5, 7, 6]);
    assert_eq!(counter.decode(&[5, 6, 7]).unwrap(), "<bb>");
}

#[test]
fn the_older_files_count_only_without_a_decoder() {
    let mut files = json!({
        "added_tokens.json": {"<b>": 6},
        "special_tokens_map.json": {"additional_special_tokens": ["<bb>"]},
    });
    assert_eq!(encode(files.clone(), "<b><bb><a>"), [6, 7, 5]);
    files["tokenizer_config.json"] = json!({"added_tokens_decoder": {}});
    assert_eq!(encode(files, "<b><bb><a>"), [2, 1, 3, 2, 1, 1, 3, 5]);
}

#[test]
fn special_tokens_are_added_standard_ones_first() {
    let config = json!({
        "additional_special_tokens": ["<b>"],
        "extra_special_tokens": {"image_token": "<bb>"},
        "pad_token": {"__type": "AddedToken", "content": "<ab>", "rstrip": true},
        "unk_token": "<ba>",
    });
    assert_eq!(encode(configured(config), "<b><bb><ab> <ba>"), [9, 8, 7, 6]);
    let config = json!({"additional_special_tokens": ["<b>"], "extra_special_tokens": ["<bb>"]});
    assert_eq!(encode(configured(config), "<b><bb>"), [2, 1, 3, 6]);
}

#[test]
fn a_class_of_its_own_takes_added_tokens_from_the_decoder_alone() {
    let config = json!({"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": {}});
    assert_eq!(encode(configured(config), "<a><|endoftext|>"), [2, 0, 3, 5]);
}

#[test]
fn special_tokens_can_be_split() {
    assert_eq!(encode(configured(json!({"split_special_tokens": true})), "<a>"), [2, 0, 3]);
}

#[test]
fn an_option_has_effect_only_in_a_class_that_takes_it() {
    for (class, model_type, expected) in [
        (json!("GPT2TokenizerFast"), "llama", &[4, 0][..]),
        (Value::Null, "gpt2", &[4, 0]),
        (json!("PreTrainedTokenizerFast"), "gpt2", &[0]),
        (json!("GPT2Tokenizer"), "granite", &[0]),
        (json!("LlamaTokenizerFast"), "llama", &[0]),
    ] {
        let files = json!({
            "tokenizer_config.json": {"tokenizer_class": class, "add_prefix_space": true},
            "config.json": {"model_type": model_type},
        });
        assert_eq!(encode(files, "a"), expected, "{class} for {model_type}");
    }
}

#[test]
fn bert_takes_its_case_and_accents_from_the_config() {
    let with = |mut config: Value| {
        config["tokenizer_class"] = "BertTokenizer".into();
        let mut files = configured(config);
        files["tokenizer.json"] = json!({
            "version": "1.0", "added_tokens": [],
            "normalizer": {"type": "BertNormalizer", "clean_text": true, "lowercase": true,
                           "handle_chinese_chars": true, "strip_accents": null},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
            "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                      "max_input_chars_per_word": 100,
                      "vocab": {"[UNK]": 0, "e": 1, "é": 2, "É": 3, "'": 4}},
        });
        counter(files)
    };
    assert_eq!(with(json!({})).encode("É 中文").unwrap(), [1, 0, 0]);
    assert_eq!(with(json!({"strip_accents": false})).encode("É").unwrap(), [2]);
    assert_eq!(with(json!({"do_lower_case": false})).encode("É").unwrap(), [3]);
    assert_eq!(with(json!({"tokenize_chinese_chars": false})).encode("中文").unwrap(), [0]);
    assert_eq!(with(json!({})).decode(&[1, 4, 1]).unwrap(), "e ' e");
    let cleaning = with(json!({"clean_up_tokenization_spaces": true}));
    assert_eq!(cleaning.decode(&[1, 4, 1]).unwrap(), "e'e");
}

#[test]
fn llama_takes_its_leading_space_from_the_config() {
    let newer = json!({"pre_tokenizer":
        {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}});
    let older = json!({"normalizer": {"type": "Sequence", "normalizers": [
        {"type": "Prepend", "prepend": "▁"},
        {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
    ]}});
    for (tokenizer, option, value, expected) in [
        (&newer, "legacy", false, &[1, 0, 2, 0][..]),
        (&newer, "legacy", true, &[1, 0, 2, 1, 0]),
        (&newer, "add_prefix_space", false, &[0, 2, 0]),
        (&older, "add_prefix_space", false, &[0, 2, 0]),
    ] {
        let mut files = configured(json!({"tokenizer_class": "LlamaTokenizer", option: value}));
        files["tokenizer.json"] = tokenizer.clone();
        files["tokenizer.json"]["added_tokens"] = json!([]);
        files["tokenizer.json"]["model"] =
            json!({"type": "BPE", "vocab": {"a": 0, "▁": 1}, "merges": []});
        assert_eq!(encode(files, "a<s>a"), expected, "{option} = {value}");
    }
}

#[test]
fn the_config_may_name_the_tokenizers_file() {
    let names = ["tokenizer.4.0.0.json", "tokenizer.99.0.0.json"];
    let mut files = configured(json!({"fast_tokenizer_files": names}));
    files[names[0]] = letters();
    files[names[0]]["added_tokens"] = json!([]);
    assert_eq!(encode(files, "<a>"), [2, 0, 3]);
}

#[test]
fn template_files_hide_the_configs_templates() {
    let tools = || Some(vec![json!({})]);
    let mut files = configured(json!({"chat_template": {"default": "a", "tool_use": "b"}}));
    files["chat_template.json"] = json!({"chat_template": "processor"});
    assert_eq!(render(files.clone(), None).unwrap(), "a");
    assert_eq!(render(files.clone(), tools()).unwrap(), "b");
    files["chat_template.jinja"] = "c".into();
    assert_eq!(render(files.clone(), tools()).unwrap(), "c");
    files["additional_chat_templates/tool_use.jinja"] = "d".into();
    assert_eq!(render(files.clone(), None).unwrap(), "c");
    assert_eq!(render(files.clone(), tools()).unwrap(), "d");
    files["additional_chat_templates/default.jinja"] = "e".into();
    assert_eq!(render(files, None).unwrap(), "e");
}

#[test]
fn a_processors_template_is_the_last_resort() {
    let files = json!({"chat_template.json": {"chat_template": "processor"}});
    assert_eq!(render(files, None).unwrap(), "processor");
}

#[test]
fn templates_see_the_special_tokens_of_every_file() {
    let map = json!({"bos_token": {"content": "B"}, "image_token": "I"});
    for (config, expected) in [
        (json!({"add_bos_token": false}), "B||I"),
        (json!({"bos_token": "b", "eos_token": "e", "image_token": "i"}), "B|e|i"),
        (json!({"bos_token": "b", "added_tokens_decoder": {}}), "b||"),
        (json!({"extra_special_tokens": {"image_token": "i"}}), "B||i"),
        (json!({"tokenizer_class": "GPT2Tokenizer"}), "B|<|endoftext|>|I"),
        (json!({"tokenizer_class": "GPT2Tokenizer", "eos_token": null}), "B||I"),
        (json!({"tokenizer_class": "LlamaTokenizer"}), "B||I"),
    ] {
        let files = json!({
            "tokenizer_config.json": config,
            "special_tokens_map.json": map,
            "chat_template.jinja": "{{ bos_token }}|{{ eos_token }}|{{ image_token }}",
        });
        assert_eq!(render(files, None).unwrap(), expected, "{config}");
    }
}

#[test]
fn side_files_are_read_as_python_and_windows_write_them() {
    let config = r#"{"model_max_length": Infinity, "x": [NaN, -Infinity], "eos_token": "\"NaN\\"}"#;
    let files = json!({
        "tokenizer_config.json": format!("\u{feff}{config}\r\n"),
        "chat_template.jinja": "\u{feff}{{ eos_token }}\r\n",
    });
    assert_eq!(render(files, None).unwrap(), "\"NaN\\");
}

#[test]
fn a_side_file_that_cannot_be_used_is_named() {
    let pointer = "version https://git-lfs.github.com/spec/v1\n";
    for (name, contents, cause) in [
        ("tokenizer_config.json", json!("{"), "EOF"),
        ("tokenizer_config.json", json!({"added_tokens_decoder": {"x": {}}}), "not an id"),
        ("tokenizer_config.json", json!({"bos_token": 1}), "not a token"),
        ("special_tokens_map.json", json!([]), "expected a map"),
        ("added_tokens.json", json!({"<b>": -1}), "not an id"),
        ("tokenizer.json", json!(pointer), "git lfs pull"),
    ] {
        let error =
            TokenCounter::load(folder(json!({name: contents})).path()).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
    for (files, cause) in [
        (json!({"chat_template.jinja": pointer}), "git lfs pull"),
        (json!({"chat_template.json": "{"}), "chat_template.json"),
        (configured(json!({"chat_template": "a", "sanitize_control_tokens": true})), "sanitize_"),
    ] {
        let error = render(files, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_that_leads_nowhere_is_not_an_absent_file() {
    let folder = folder(configured(json!({"chat_template": "a"})));
    std::os::unix::fs::symlink("../blobs/0", folder.path().join("chat_template.jinja")).unwrap();
    assert!(matches!(ChatTemplate::load(folder.path()), Err(Error::BadFile { .. })));
}

#[test]
fn a_mistyped_path_does_not_load_its_parent() {
    let folder = folder(json!({"chat_template.jinja": "a"}));
    for name in ["typo", "tokenizer_config.json"] {
        let path = folder.path().join(name);
        assert!(
            matches!(ChatTemplate::load(&path), Err(Error::MissingFile(named)) if named == path)
        );
        assert!(
            matches!(TokenCounter::load(&path), Err(Error::MissingFile(named)) if named == path)
        );
    }
}

#[test]
fn of_unusual_files_only_a_tokenizer_takes_the_template_beside_it() {
    let folder = folder(json!({
        "chat_template.jinja": "a",
        "other.jinja": "b",
        "other.txt": "b",
        "other_config.json": {"chat_template": "b"},
        "other_tokenizer.json": letters(),
    }));
    let load = |name| ChatTemplate::load(folder.path().join(name));
    for name in ["other.jinja", "other.txt", "other_config.json"] {
        assert!(matches!(load(name), Err(Error::BadFile { .. })), "{name}");
    }
    load("other_tokenizer.json").unwrap();
}

#[test]
fn a_file_stands_for_its_folder_only_under_its_usual_name() {
    let folder = folder(json!({"added_tokens.json": {"<b>": 6}, "other.json": letters()}));
    let count = |name| TokenCounter::load(folder.path().join(name)).unwrap().count("<b>").unwrap();
    assert_eq!(["tokenizer.json", "added_tokens.json", "other.json"].map(count), [1, 1, 3]);
}

#[test]
fn the_config_is_named_if_its_options_make_the_tokenizer_unusable() {
    let mut tokenizer = letters();
    let digits = json!({"type": "Digits", "individual_digits": true});
    let stages = json!([digits, tokenizer["pre_tokenizer"]]);
    tokenizer["pre_tokenizer"] = json!({"type": "Sequence", "pretokenizers": stages});
    let config = json!({"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": true});
    let folder = folder(json!({"tokenizer.json": tokenizer, "tokenizer_config.json": config}));
    let message = TokenCounter::load(folder.path()).unwrap_err().to_string();
    assert!(message.contains("tokenizer_config.json: its options"), "{message}");
    assert!(message.contains("add_prefix_space"), "{message}");
}

#[test]
fn a_batch_is_framed_by_the_tokenizers_file_whatever_the_config_asks() {
    let mut tokenizer = letters();
    let start = json!({"SpecialToken": {"id": "<a>", "type_id": 0}});
    let text = |id| json!({"Sequence": {"id": id, "type_id": 0}});
    tokenizer["post_processor"] = json!({
        "type": "TemplateProcessing", "single": [start, text("A")], "pair": [text("A"), text("B")],
        "special_tokens": {"<a>": {"id": "<a>", "ids": [5], "tokens": ["<a>"]}},
    });
    let config = json!({
        "bos_token": "<a>", "eos_token": "<a>", "add_bos_token": false, "add_eos_token": true,
        "split_special_tokens": true,
    });
    let counter = counter(json!({"tokenizer.json": tokenizer, "tokenizer_config.json": config}));
    let options = BatchOptions { special_tokens: true, ..BatchOptions::default() };
    let batch = counter.batch(&["b<a>"], options, &Device::flex()).unwrap();
    assert_eq!(batch.ids.to_data().iter().collect::<Vec<u32>>(), [5, 1, 2, 0, 3]);
}
