//! Chats, through a model's own template.

mod jinja;
mod load;
mod python;

use std::fmt;

use minijinja::Environment;
use serde_json::{Map, Value};

use crate::{Error, TokenCounter};

/// What transformers' `apply_chat_template` takes. It deserialises from an object with these keys.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
pub struct Chat {
    /// Objects with `role`, `content` and whatever else the template reads, such as `tool_calls`.
    pub messages: Vec<Value>,
    /// JSON schemas of functions.
    pub tools: Option<Vec<Value>>,
    /// Whether to end with the start of the model's reply.
    #[serde(default)]
    pub add_generation_prompt: bool,
    /// Any other variables, such as `enable_thinking` or `documents`.
    #[serde(flatten)]
    pub variables: Map<String, Value>,
}

impl Chat {
    /// Appends a message of plain text.
    pub fn push(&mut self, role: &str, content: &str) {
        self.messages.push(serde_json::json!({"role": role, "content": content}));
    }
}

/// A model's chat template, with its special tokens.
#[derive(Clone)]
pub struct ChatTemplate {
    /// Has `default`, `tool_use`, or both.
    templates: Environment<'static>,
}

const NAMES: [&str; 2] = ["default", "tool_use"];

impl ChatTemplate {
    /// From templates' names and sources, and the special tokens that they see as variables.
    fn compile(sources: &[(&str, &str)], tokens: Map<String, Value>) -> Result<Self, Error> {
        let mut templates = jinja::environment();
        for (name, token) in tokens {
            templates.add_global(name, minijinja::Value::from_serialize(token));
        }
        for &(name, source) in sources {
            templates
                .add_template_owned(name.to_owned(), jinja::prepare(source))
                .map_err(failure)?;
        }
        Ok(Self { templates })
    }

    /// The text that the model is given for a chat.
    pub fn render(&self, chat: &Chat) -> Result<String, Error> {
        let for_tools = self.templates.get_template(NAMES[1]).ok().filter(|_| chat.tools.is_some());
        let template =
            for_tools.map_or_else(|| self.templates.get_template(NAMES[0]), Ok).map_err(failure)?;
        let given = minijinja::context! { ..minijinja::Value::from_serialize(&chat.variables), ..minijinja::context! { documents => () } };
        let Chat { tools, add_generation_prompt, .. } = chat;
        let messages =
            chat.messages.iter().map(prepare).collect::<Result<minijinja::Value, _>>()?;
        if chat.messages.is_empty() {
            return Err(Error::BadSetting("a chat needs a message".into()));
        } else if chat.variables.get("continue_final_message").is_some_and(|value| *value != false)
        {
            return Err(Error::BadSetting("`continue_final_message` is not supported".into()));
        }
        template
            .render(minijinja::context! { messages, tools, add_generation_prompt, ..given })
            .map_err(|error| {
                let odd = chat.messages.iter().position(|message| !message["content"].is_string());
                let hint =
                    odd.map(|number| format!("; the content of message {number} is not text"));
                Error::Template(format!("{error}{}", hint.unwrap_or_default()))
            })
    }
}

/// As transformers hands a message to a template: without nulls, and with any reasoning under the two
/// names that templates read.
fn prepare(message: &Value) -> Result<minijinja::Value, Error> {
    let fields = message.as_object().filter(|_| message["role"].is_string()).ok_or_else(|| {
        Error::BadSetting("a message must be an object, with `role` and `content`".into())
    })?;
    let given = || {
        fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.as_str(), value))
    };
    let reasoning = ["reasoning_content", "thinking", "reasoning"]
        .iter()
        .find_map(|name| given().find(|(key, _)| key == name));
    let [first, last] =
        ["thinking", "reasoning_content"].map(|key| reasoning.map(|(_, value)| (key, value)));
    Ok(first
        .into_iter()
        .chain(given())
        .chain(last)
        .map(|(key, value)| (key, minijinja::Value::from_serialize(value)))
        .collect())
}

fn failure(error: minijinja::Error) -> Error {
    Error::Template(error.to_string())
}

impl TokenCounter {
    /// The tokens of a chat as `template` renders it. For one that grows, give each rendering to
    /// [`RunningCount::set`](crate::RunningCount::set).
    pub fn count_chat(&self, template: &ChatTemplate, chat: &Chat) -> Result<usize, Error> {
        self.count(&template.render(chat)?)
    }
}

impl fmt::Debug for ChatTemplate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatTemplate").finish_non_exhaustive()
    }
}
