//! Finds a model's templates and special tokens.

use serde_json::{Map, Value};

use super::{ChatTemplate, NAMES};
use crate::model::{MAX_CONFIG_MIB, read_text};
use crate::{Error, Model};

impl ChatTemplate {
    /// Loads `chat_template.jinja`, or else the template in `tokenizer_config.json` or `chat_template.json`.
    pub fn load(model: impl Into<Model>) -> Result<Self, Error> {
        let model = model.into();
        let read = |name: &str| match model.file(name) {
            Ok(path) => read_text(&path, MAX_CONFIG_MIB)
                .map(Some)
                .map_err(|error| Error::BadFile { path, reason: error.to_string() }),
            Err(Error::MissingFile(_) | Error::NotOnHub { .. }) => Ok(None),
            Err(error) => Err(error),
        };
        let read_json = |name: &str| {
            let bad = |error: serde_json::Error| Error::BadConfig(format!("{name}: {error}"));
            read(name)?.map_or(Ok(Map::new()), |json| serde_json::from_str(&json).map_err(bad))
        };
        // Offline or through a mirror, we may not learn for certain that the model lacks this file.
        let (mut config, own_file) =
            (read_json("tokenizer_config.json")?, read("chat_template.jinja"));
        match own_file {
            Ok(Some(source)) => _ = config.insert("chat_template".into(), source.into()),
            Err(Error::Offline { .. }) if config.contains_key("chat_template") => {}
            Err(Error::UnknownModel(_) | Error::UnknownRevision(_)) if !config.is_empty() => {}
            other => _ = other?,
        }
        if config.get("chat_template").is_none_or(Value::is_null) {
            config.extend(read_json("chat_template.json").unwrap_or_default());
        }
        if !config.keys().any(|key| key.ends_with("_token")) {
            config.extend(read_json("special_tokens_map.json").unwrap_or_default());
        }
        match config.get("chat_template") {
            None | Some(Value::Null) => Err(Error::NoChatTemplate(model.to_string())),
            Some(_) => Self::from_config(&config),
        }
    }

    /// From the contents of a `tokenizer_config.json`: its `chat_template`, and tokens such as `bos_token`.
    pub fn from_config(config: &Map<String, Value>) -> Result<Self, Error> {
        let mut tokens = Map::new();
        for (name, token) in config.iter().filter(|(name, _)| name.ends_with("_token")) {
            if let Some(token) = token.get("content").unwrap_or(token).as_str() {
                tokens.insert(name.clone(), token.into());
            }
        }
        let source = |name: &str| match config.get("chat_template") {
            Some(Value::Array(named)) => {
                named.iter().find(|entry| entry["name"] == name)?["template"].as_str()
            }
            source => source.filter(|_| name == NAMES[0])?.as_str(),
        };
        let sources: Vec<_> =
            NAMES.into_iter().filter_map(|name| Some((name, source(name)?))).collect();
        if sources.is_empty() {
            return Err(Error::NoChatTemplate("the tokenizer's config".into()));
        }
        Self::compile(&sources, tokens)
    }
}
