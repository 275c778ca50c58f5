//! `chat`, `encode` and `decode`.

use std::io::{read_to_string, stdin};
use std::path::PathBuf;

use anyhow::{Context, Result};
use kindling_cli::Report;
use serde_json::{Value, json};
use token_count::{Chat, ChatTemplate, TokenCounter};

use crate::{BYTE_ORDER_MARK, ModelOptions, over_limit};

#[derive(clap::Args)]
struct Input {
    /// `-` or none for standard input
    file: Option<PathBuf>,
}

impl Input {
    fn read<T>(&self, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let (text, name) = match self.file.as_ref().filter(|path| path.as_os_str() != "-") {
            Some(path) => (std::fs::read_to_string(path), path.display().to_string()),
            None => (read_to_string(stdin()), "standard input".into()),
        };
        let parse = |text: String| parse(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text));
        text.map_err(Into::into).and_then(parse).context(name)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "FILE is JSON: a list of messages, or an object with `messages`, `tools` and any other variables of the template."
)]
pub(crate) struct ChatOptions {
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    input: Input,
    /// End with the start of the model's reply
    #[arg(long)]
    add_generation_prompt: bool,
    /// Print the rendered text in place of its count
    #[arg(long)]
    render: bool,
    /// Exit with 1 if the count is over this
    #[arg(long, value_name = "N")]
    max: Option<u64>,
}

pub(crate) fn chat(options: &ChatOptions) -> Result<Report> {
    let model = options.model.model()?;
    let (counter, template) = (TokenCounter::load(model.clone())?, ChatTemplate::load(model)?);
    let mut chat: Chat = options.input.read(|text| match serde_json::from_str(text)? {
        Value::Array(messages) => Ok(Chat { messages, ..Chat::default() }),
        object => Ok(serde_json::from_value(object)?),
    })?;
    chat.add_generation_prompt |= options.add_generation_prompt;
    let rendered = template.render(&chat)?;
    let total = counter.count(&rendered)? as u64;
    let report = match options.render {
        true => Report::verbatim(rendered.clone(), json!({"total": total, "text": rendered})),
        false => Report::new(total.to_string(), json!({"total": total})),
    };
    Ok(report?.with_problems(over_limit(total, options.max)))
}

#[derive(clap::Args)]
pub(crate) struct EncodeOptions {
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    input: Input,
}

pub(crate) fn encode(options: &EncodeOptions) -> Result<Report> {
    let counter = TokenCounter::load(options.model.model()?)?;
    let ids = options.input.read(|text| Ok(counter.encode(text)?))?;
    let text = serde_json::to_string(&ids)?.trim_matches(['[', ']']).replace(',', " ");
    Report::new(text, Encoded { total: ids.len(), ids })
}

/// Not a `Value`, which takes 32 bytes or more for each id.
#[derive(serde::Serialize)]
struct Encoded {
    total: usize,
    ids: Vec<u32>,
}

#[derive(clap::Args)]
#[command(
    after_help = "FILE has ids with spaces or commas between, or is what `encode --json` prints."
)]
pub(crate) struct DecodeOptions {
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    input: Input,
    /// Leave special tokens out
    #[arg(long)]
    skip_special: bool,
}

pub(crate) fn decode(options: &DecodeOptions) -> Result<Report> {
    let counter = TokenCounter::load(options.model.model()?)?;
    let ids: Vec<u32> = options.input.read(|text| {
        if let Ok(Value::Object(mut object)) = serde_json::from_str(text) {
            return Ok(serde_json::from_value(object.remove("ids").context("it has no `ids`")?)?);
        }
        let words = text
            .split(|mark: char| mark.is_whitespace() || "[,]".contains(mark))
            .filter(|word| !word.is_empty());
        words.map(|word| word.parse().with_context(|| format!("{word:?} is not an id"))).collect()
    })?;
    let text = if options.skip_special {
        counter.decode(&ids)?
    } else {
        counter.decode_with_special(&ids)?
    };
    Report::verbatim(text.clone(), json!({"text": text}))
}
