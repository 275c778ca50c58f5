//! The options of `tokenizer_config.json`. One that is not stated leaves `tokenizer.json` as it is.

use serde_json::{Value, json};
use tokenizers::Tokenizer;
use tokenizers::pipeline::Model;

use super::class::Class;
use super::{Folder, Object};

/// What decoding does with the spaces that a tokenizer leaves before punctuation.
#[derive(Clone, Copy)]
pub(crate) enum Spaces {
    Kept,
    Removed,
}

impl Spaces {
    pub(crate) fn apply(self, mut text: String) -> String {
        if let Self::Removed = self {
            for spaced in [" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"] {
                text = text.replace(spaced, spaced.trim());
            }
        }
        text
    }
}

impl Folder {
    pub(crate) fn is_on(&self, option: &str) -> bool {
        self.config.get(option).is_some_and(|value| *value == true)
    }

    pub(crate) fn spaces(&self, tokenizer: &Tokenizer) -> Spaces {
        // A BPE's spaces are those of the text.
        let is_allowed = !matches!(tokenizer.get_model(), Model::BPE(_))
            || self
                .is_on("clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output");
        if is_allowed && self.is_on("clean_up_tokenization_spaces") {
            Spaces::Removed
        } else {
            Spaces::Kept
        }
    }
}

/// Sets the stages of `tokenizer` by the options that `class` takes.
pub(super) fn amend(folder: &Folder, class: &Class, tokenizer: &mut Object) {
    let option = |name: &str| {
        folder.config.get(name).filter(|_| class.options.iter().any(|taken| taken == name))
    };
    let flag = |name| option(name).and_then(Value::as_bool);

    for stage in stages(tokenizer, "normalizer", "BertNormalizer") {
        if let Some(is_on) = flag("tokenize_chinese_chars") {
            stage["handle_chinese_chars"] = is_on.into();
        }
        // Here `null` is a choice: accents go if the case does.
        if let Some(choice) = option("strip_accents") {
            stage["strip_accents"] = choice.as_bool().into();
        }
    }
    if let Some(is_on) = flag("do_lower_case") {
        set_lowercase(tokenizer, is_on);
    }
    if let Some(is_on) = flag("add_prefix_space") {
        set_prefix_space(tokenizer, class, is_on);
    }
    if let Some(is_legacy) = flag("legacy") {
        for stage in stages(tokenizer, "pre_tokenizer", "Metaspace") {
            if stage["prepend_scheme"] != "never" {
                set_scheme(stage, if is_legacy { "always" } else { "first" });
            }
        }
    }
}

fn set_lowercase(tokenizer: &mut Object, is_on: bool) {
    if let Some(stage) = stages(tokenizer, "normalizer", "BertNormalizer").pop() {
        stage["lowercase"] = is_on.into();
    } else if !is_on {
        remove(tokenizer, "normalizer", "Lowercase");
    } else if stages(tokenizer, "normalizer", "Lowercase").is_empty() {
        let earlier = tokenizer.remove("normalizer").filter(Value::is_object);
        let all: Vec<_> = earlier.into_iter().chain([json!({"type": "Lowercase"})]).collect();
        tokenizer.insert("normalizer".into(), json!({"type": "Sequence", "normalizers": all}));
    }
}

fn set_prefix_space(tokenizer: &mut Object, class: &Class, is_on: bool) {
    for stage in stages(tokenizer, "pre_tokenizer", "ByteLevel") {
        stage["add_prefix_space"] = is_on.into();
    }
    // Llama's classes put the space only at the start of a text, and not after each added token.
    let is_llama = class.is("Llama") || class.is("CodeLlama");
    for part in ["pre_tokenizer", "decoder"] {
        for stage in stages(tokenizer, part, "Metaspace") {
            if !is_on {
                set_scheme(stage, "never");
            } else if stage["prepend_scheme"] == "never" || stage["add_prefix_space"] == false {
                set_scheme(stage, if is_llama { "first" } else { "always" });
            }
        }
    }
    if is_llama && !is_on {
        remove(tokenizer, "normalizer", "Prepend");
        remove(tokenizer, "decoder", "Strip");
    }
}

fn set_scheme(metaspace: &mut Value, scheme: &str) {
    metaspace["prepend_scheme"] = scheme.into();
    metaspace["add_prefix_space"] = (scheme != "never").into();
}

/// The keys under which a `Sequence` has its stages.
const SEQUENCES: [&str; 3] = ["normalizers", "pretokenizers", "decoders"];

/// The stages of one type in a part of the pipeline.
fn stages<'a>(tokenizer: &'a mut Object, part: &str, kind: &str) -> Vec<&'a mut Value> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = tokenizer.get_mut(part).into_iter().collect();
    while let Some(stage) = pending.pop() {
        if stage["type"] == kind {
            found.push(stage);
        } else if let Some(key) = SEQUENCES.iter().find(|key| stage[key].is_array()) {
            pending.extend(stage[key].as_array_mut().into_iter().flatten());
        }
    }
    found
}

fn remove(tokenizer: &mut Object, part: &str, kind: &str) {
    for stage in stages(tokenizer, part, kind) {
        *stage = json!({"type": "Sequence", format!("{part}s"): []});
    }
}
