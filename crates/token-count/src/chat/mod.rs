//! Chats, through a model's own template.

mod jinja;
mod load;
mod variables;

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

use self::jinja::Template;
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
    /// `default`, `tool_use`, or both. One that cannot be read fails only the chats that need it.
    templates: Arc<Vec<(String, jinja::Result<Template>)>>,
    tokens: Map<String, Value>,
}

const NAMES: [&str; 2] = ["default", "tool_use"];

impl ChatTemplate {
    /// From templates' names and sources, and the special tokens that they see as variables.
    fn compile(sources: &[(&str, &str)], tokens: Map<String, Value>) -> Result<Self, Error> {
        let parse = |&(name, source): &(&str, &str)| (name.to_owned(), Template::parse(source));
        let templates: Vec<_> = sources.iter().map(parse).collect();
        if templates.iter().all(|(_, template)| template.is_err())
            && let Some((_, Err(error))) = templates.first()
        {
            return Err(failure(error));
        }
        Ok(Self { templates: Arc::new(templates), tokens })
    }

    /// The text that the model is given for a chat.
    pub fn render(&self, chat: &Chat) -> Result<String, Error> {
        let template = self.template_for(chat)?;
        chat.check()?;
        template.render(|name| chat.variable(name, &self.tokens)).map_err(|error| {
            let odd = chat.messages.iter().position(|message| !message["content"].is_string());
            let hint = odd.map(|number| format!("; the content of message {number} is not text"));
            Error::Template(format!("{error}{}", hint.unwrap_or_default()))
        })
    }

    fn template_for(&self, chat: &Chat) -> Result<&Template, Error> {
        let [default, tool_use] =
            NAMES.map(|wanted| self.templates.iter().find(|(name, _)| name == wanted));
        match tool_use.filter(|_| chat.tools.is_some()).or(default) {
            Some((_, template)) => template.as_ref().map_err(failure),
            None => Err(Error::Template("the model has no template named `default`".into())),
        }
    }
}

fn failure(error: &jinja::Error) -> Error {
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
