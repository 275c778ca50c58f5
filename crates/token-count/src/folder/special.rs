//! A model's special tokens: those with a name, such as `bos_token`, and the extra ones.

use std::collections::HashMap;

use serde_json::Value;

use super::added::AddedToken;
use super::class::Class;
use super::{Folder, Object};
use crate::Error;
use crate::model::{SPECIAL_TOKENS_FILE, TOKENIZER_CONFIG_FILE};

/// In the order in which they get ids, if they have none.
const STANDARD_NAMES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

const EXTRA: &str = "extra_special_tokens";
/// The older name of [`EXTRA`].
const ADDITIONAL: &str = "additional_special_tokens";

#[derive(Default)]
pub(super) struct SpecialTokens {
    /// `None` where a file says that there is no such token, which rules out a default.
    named: HashMap<String, Option<AddedToken>>,
    /// The names that are not standard, in the order in which they were met.
    own_names: Vec<String>,
    pub(super) extra: Vec<AddedToken>,
}

/// One of the two files that state special tokens.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Config,
    Map,
}

impl SpecialTokens {
    /// Those that the side files state. `special_tokens_map.json` overrides the config's standard
    /// tokens, but not its model's own, such as `image_token`.
    pub(super) fn of(folder: &Folder) -> Result<Self, Error> {
        let config = &folder.config;
        let map = &folder.special_tokens;
        let mut tokens = Self::default();
        for (name, value) in config {
            let is_token = value["__type"] == "AddedToken" || is_standard(name);
            if name.ends_with("_token") && is_token {
                tokens.set(name, Source::Config.token(folder, value)?);
            }
        }
        for (name, value) in map {
            let is_token = value.is_string() || value.is_object() || value.is_null();
            if name.ends_with("_token") && is_token {
                tokens.set(name, Source::Map.token(folder, value)?);
            }
        }
        for (name, value) in own_tokens(config) {
            tokens.set(name, Source::Config.token(folder, value)?);
        }
        for (name, value) in map.get(EXTRA).and_then(Value::as_object).into_iter().flatten() {
            tokens.set(name, Source::Map.token(folder, value)?);
        }
        for (source, list) in extra_lists(config, map) {
            for value in list.as_array().into_iter().flatten() {
                tokens.extra.extend(source.token(folder, value)?);
            }
        }
        Ok(tokens)
    }

    /// Fills in the tokens of the class, and the one that `tokenizer.json` pads with.
    pub(super) fn with_defaults(mut self, class: &Class, tokenizer: &Object) -> Self {
        let padding = tokenizer.get("padding").and_then(|padding| padding["pad_token"].as_str());
        for name in self.unstated().collect::<Vec<_>>() {
            let content = match class.tokens.get(name) {
                Some(content) => content.as_deref(),
                None => padding.filter(|_| name == "pad_token"),
            };
            self.set(name, content.map(AddedToken::special));
        }
        self
    }

    pub(super) fn unstated(&self) -> impl Iterator<Item = &'static str> {
        STANDARD_NAMES.into_iter().filter(|name| !self.named.contains_key(*name))
    }

    /// The standard ones come first.
    pub(super) fn named(&self) -> impl Iterator<Item = (&str, &AddedToken)> {
        let names = STANDARD_NAMES.into_iter().chain(self.own_names.iter().map(String::as_str));
        names.filter_map(|name| Some((name, self.named.get(name)?.as_ref()?)))
    }

    fn set(&mut self, name: &str, token: Option<AddedToken>) {
        let is_new = self.named.insert(name.into(), token).is_none();
        if is_new && !is_standard(name) {
            self.own_names.push(name.into());
        }
    }
}

impl Source {
    fn token(self, folder: &Folder, value: &Value) -> Result<Option<AddedToken>, Error> {
        let file = match self {
            Self::Config => TOKENIZER_CONFIG_FILE,
            Self::Map => SPECIAL_TOKENS_FILE,
        };
        Ok(match value {
            Value::Null => None,
            Value::String(content) => Some(AddedToken::special(content)),
            _ => {
                let mut token = AddedToken::read(value).map_err(|why| folder.bad(file, why))?;
                token.special |= self == Self::Map;
                Some(token)
            }
        })
    }
}

pub(super) fn is_standard(name: &str) -> bool {
    STANDARD_NAMES.contains(&name)
}

/// The config's tokens under names of the model's own.
fn own_tokens(config: &Object) -> Vec<(&String, &Value)> {
    let within = |key| config.get(key).and_then(Value::as_object).into_iter().flatten();
    let mut tokens: Vec<_> = config
        .iter()
        .filter(|(name, value)| name.ends_with("_token") && !is_standard(name) && value.is_string())
        .collect();
    tokens.extend(within(EXTRA));
    if tokens.is_empty() {
        tokens.extend(within("model_specific_special_tokens"));
    }
    tokens
}

/// The lists of nameless special tokens that count. One under the newer name hides those under the
/// older, and of those the map's hides the config's.
fn extra_lists<'a>(config: &'a Object, map: &'a Object) -> Vec<(Source, &'a Value)> {
    let is_empty = |value: &Value| match value {
        Value::Array(list) => list.is_empty(),
        Value::Object(named) => named.is_empty(),
        _ => true,
    };
    // The config's older list is renamed, unless the newer name is in use.
    let newer = match config.get(ADDITIONAL) {
        Some(older) if config.get(EXTRA).is_none_or(is_empty) => Some(older),
        _ => config.get(EXTRA).filter(|extra| !extra.is_object()),
    };
    let mut lists = Vec::new();
    match map.get(EXTRA) {
        Some(Value::Object(_)) => {}
        in_map => {
            lists.extend(newer.map(|list| (Source::Config, list)));
            lists.extend(in_map.map(|list| (Source::Map, list)));
        }
    }
    if lists.is_empty() {
        let in_map = map.get(ADDITIONAL).map(|list| (Source::Map, list));
        let is_renamed = config.get(EXTRA).is_none_or(is_empty);
        let in_config = config.get(ADDITIONAL).filter(|_| !is_renamed);
        lists.extend(in_map.or(in_config.map(|list| (Source::Config, list))));
    }
    lists
}
