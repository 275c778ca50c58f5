//! The tokens that are matched in a text before the model sees it.
//!
//! `tokenizers` takes a list of them. A token that the vocabulary lacks gets the next free id, whichever
//! id it states, and a later entry for the same text replaces an earlier one's flags.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::class::Class;
use super::special::{SpecialTokens, is_standard};
use super::{Folder, Object};
use crate::Error;
use crate::model::{ADDED_TOKENS_FILE, TOKENIZER_CONFIG_FILE};

#[derive(Clone, Default, Deserialize)]
pub(super) struct AddedToken {
    pub(super) content: String,
    #[serde(default)]
    single_word: bool,
    #[serde(default)]
    lstrip: bool,
    #[serde(default)]
    rstrip: bool,
    /// By default, only a token that is not special is looked for in normalized text.
    normalized: Option<bool>,
    #[serde(default)]
    pub(super) special: bool,
}

impl AddedToken {
    pub(super) fn special(content: &str) -> Self {
        Self { content: content.into(), special: true, ..Self::default() }
    }

    pub(super) fn read(value: &Value) -> Result<Self, String> {
        Self::deserialize(value).map_err(|error| format!("{value} is not a token: {error}"))
    }

    fn to_json(&self) -> Value {
        json!({
            "id": 0,
            "content": self.content,
            "single_word": self.single_word,
            "lstrip": self.lstrip,
            "rstrip": self.rstrip,
            "normalized": self.normalized.unwrap_or(!self.special),
            "special": self.special,
        })
    }
}

/// Rewrites the `added_tokens` of `tokenizer`.
pub(super) fn amend(
    folder: &Folder,
    class: &Class,
    special: &SpecialTokens,
    tokenizer: &mut Object,
) -> Result<(), Error> {
    let Value::Array(entries) = tokenizer.entry("added_tokens").or_insert(json!([])) else {
        return Err(Error::Tokenizer("its `added_tokens` is not a list".into()));
    };
    let mut in_file = Vec::new();
    for entry in entries.iter() {
        let id = entry["id"].as_u64().ok_or_else(|| format!("the token {entry} has no id"));
        let token = AddedToken::read(entry);
        in_file.push((id.map_err(Error::Tokenizer)?, token.map_err(Error::Tokenizer)?));
    }
    let declared = match folder.config.get("added_tokens_decoder") {
        Some(decoder) => {
            from_decoder(decoder).map_err(|why| folder.bad(TOKENIZER_CONFIG_FILE, why))?
        }
        None => {
            let mut declared = from_older_file(folder, special)?;
            declared.extend(in_file.iter().cloned());
            declared
        }
    };
    if class.rebuilds {
        entries.clear();
        in_file.clear();
    }

    let kept = || in_file.iter().map(|(_, token)| token);
    let named = || special.named().map(|(_, token)| token);
    let all_special = || named().chain(&special.extra);
    let known: HashSet<_> = kept().chain(declared.values()).map(|token| &token.content).collect();
    let unknown = all_special().filter(|token| !known.contains(&token.content));
    let additions: Vec<_> = declared.values().chain(unknown).collect();
    // A token that is special in one place is so in all.
    let marked = kept().chain(additions.iter().copied()).filter(|token| token.special);
    let marked: HashSet<_> = marked.map(|token| &token.content).collect();
    let named_contents: HashSet<_> = named().map(|token| &token.content).collect();
    for token in additions {
        let special = token.special || named_contents.contains(&token.content);
        let mut entry = AddedToken { special, ..token.clone() }.to_json();
        // This comes after `special` has given `normalized` its default.
        entry["special"] = (special || marked.contains(&token.content)).into();
        entries.push(entry);
    }
    // This class adds its special tokens once more, with the default flags.
    if class.is("Qwen2") {
        entries.extend(all_special().map(|token| AddedToken::special(&token.content).to_json()));
    }
    Ok(())
}

fn from_decoder(decoder: &Value) -> Result<BTreeMap<u64, AddedToken>, String> {
    let decoder = decoder.as_object().ok_or("`added_tokens_decoder` is not an object")?;
    let mut tokens = BTreeMap::new();
    for (id, token) in decoder {
        let id =
            id.parse().map_err(|_| format!("{id:?} in `added_tokens_decoder` is not an id"))?;
        tokens.insert(id, AddedToken::read(token)?);
    }
    Ok(tokens)
}

/// The tokens of `added_tokens.json`, which has no flags.
fn from_older_file(
    folder: &Folder,
    special: &SpecialTokens,
) -> Result<BTreeMap<u64, AddedToken>, Error> {
    let standard = special.named().filter(|(name, _)| is_standard(name)).map(|(_, token)| token);
    let special: HashSet<_> = standard.chain(&special.extra).map(|token| &token.content).collect();
    let mut tokens = BTreeMap::new();
    for (content, id) in &folder.added_tokens {
        let not_an_id =
            || folder.bad(ADDED_TOKENS_FILE, format!("{id}, for {content:?}, is not an id"));
        let is_special = special.contains(content);
        let token = AddedToken {
            content: content.clone(),
            normalized: Some(!is_special),
            special: is_special,
            ..AddedToken::default()
        };
        tokens.insert(id.as_u64().ok_or_else(not_an_id)?, token);
    }
    Ok(tokens)
}
