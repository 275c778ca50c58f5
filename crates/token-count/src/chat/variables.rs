//! What transformers' `apply_chat_template` gives a template of a chat.

use serde_json::{Map, Value as Json};

use super::Chat;
use super::jinja::{self, Dict, Kind, Value};
use crate::Error;

/// Options of `apply_chat_template` that would change the text or its tokens.
const REFUSED_OPTIONS: [&str; 3] =
    ["chat_template", "continue_final_message", "sanitize_control_tokens"];

/// Its other options. No template sees an option.
const IGNORED_OPTIONS: [&str; 8] = [
    "max_length",
    "padding",
    "return_assistant_tokens_mask",
    "return_dict",
    "return_tensors",
    "tokenize",
    "tokenizer_kwargs",
    "truncation",
];

/// The names that a message's reasoning may have. The first that it has counts.
const REASONING: [&str; 3] = ["reasoning_content", "thinking", "reasoning"];

impl Chat {
    pub(super) fn check(&self) -> Result<(), Error> {
        let bad = |reason: &str| Err(Error::BadSetting(reason.into()));
        if self.messages.is_empty() {
            return bad("a chat needs a message");
        }
        if !self.messages.iter().all(|message| message["role"].is_string()) {
            return bad("a message must be an object, with `role` and `content`");
        }
        if !self.tools.iter().flatten().all(Json::is_object) {
            return bad("a tool must be an object: the JSON schema of a function");
        }
        match self.variables.get("documents") {
            None | Some(Json::Null) => {}
            Some(Json::Array(documents)) if documents.iter().all(Json::is_object) => {}
            Some(_) => {
                return bad("`documents` must be a list of objects, with `title` and `text`");
            }
        }
        for option in REFUSED_OPTIONS {
            if self.variables.get(option).is_some_and(|value| !value.is_null() && *value != false) {
                return bad(&format!("`{option}` is not supported"));
            }
        }
        Ok(())
    }

    /// A template's variable. The chat's own come before the special tokens.
    pub(super) fn variable<'a>(
        &'a self,
        name: &str,
        tokens: &'a Map<String, Json>,
    ) -> jinja::Result<Option<Value<'a>>> {
        let given = self.variables.get(name).or_else(|| tokens.get(name));
        Ok(Some(match (name, &self.tools, given) {
            ("messages", ..) => Value::collect(Kind::List, self.messages.iter().map(message))?,
            ("add_generation_prompt", ..) => self.add_generation_prompt.into(),
            ("tools", Some(tools), _) => {
                Value::collect(Kind::List, tools.iter().map(Value::from_json))?
            }
            ("tools", None, _) | ("documents", _, None) => Value::None,
            _ if REFUSED_OPTIONS.contains(&name) || IGNORED_OPTIONS.contains(&name) => {
                return Ok(None);
            }
            (_, _, Some(given)) => Value::from_json(given)?,
            (_, _, None) => return Ok(None),
        }))
    }
}

/// Without nulls, and with any reasoning under the two names that templates read.
fn message(message: &Json) -> jinja::Result<Value<'_>> {
    let reasoning = REASONING.iter().map(|name| &message[name]).find(|value| !value.is_null());
    let mut fields = Dict::new()?;
    fields.is_from_chat = true;
    if let Some(reasoning) = reasoning {
        fields.insert("thinking".into(), Value::from_json(reasoning)?)?;
    }
    for (name, value) in message.as_object().into_iter().flatten() {
        if !value.is_null() {
            fields.insert(name.as_str().into(), Value::from_json(value)?)?;
        }
    }
    if let Some(reasoning) = reasoning {
        fields.insert("reasoning_content".into(), Value::from_json(reasoning)?)?;
    }
    Ok(fields.into())
}
