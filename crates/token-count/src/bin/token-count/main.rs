//! The `token-count` command.

mod count;
mod kv;
mod text;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::Value;
use token_count::Model;

/// Exact token counts, and the KV memory that they take
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Counts standard input, files or folders
    Count(count::Options),
    /// Sizes the KV cache of so many tokens, or says how many fit
    Kv(kv::Options),
    /// Counts a chat through the model's template
    Chat(text::ChatOptions),
    /// Prints a text's ids
    Encode(text::EncodeOptions),
    /// Prints the text of ids
    Decode(text::DecodeOptions),
}

#[derive(clap::Args)]
struct ModelOptions {
    /// A hub id, a folder or a file
    #[arg(short, long, value_name = "M")]
    model: String,
    /// A branch, tag or commit on the hub [default: main]
    #[arg(long, value_name = "R")]
    revision: Option<String>,
}

impl ModelOptions {
    fn model(&self) -> Result<Model> {
        match (Model::from(&self.model), &self.revision) {
            (Model::Hub(id), Some(revision)) => Ok(Model::Hub(format!("{id}@{revision}"))),
            (model, None) => Ok(model),
            (model, Some(_)) => anyhow::bail!("{model} is a path here, and so has no --revision"),
        }
    }
}

/// What a command found, for people and for programs.
struct Report {
    text: String,
    object: Value,
    /// Any of these makes the command fail, after its result is printed.
    problems: Vec<String>,
}

impl Report {
    fn new(text: String, object: Value) -> Self {
        Self { text, object, problems: Vec::new() }
    }

    fn with_limit(mut self, total: u64, max: Option<u64>) -> Self {
        let over = max.filter(|&max| total > max);
        self.problems.extend(over.map(|max| format!("{total} tokens are over --max {max}")));
        self
    }
}

fn main() -> ExitCode {
    let problems = run(&Arguments::parse()).unwrap_or_else(|error| vec![format!("{error:#}")]);
    problems.iter().for_each(|problem| eprintln!("error: {problem}"));
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(arguments: &Arguments) -> Result<Vec<String>> {
    let Report { text, object, problems } = match &arguments.command {
        Command::Count(options) => count::run(options)?,
        Command::Kv(options) => kv::run(options)?,
        Command::Chat(options) => text::chat(options)?,
        Command::Encode(options) => text::encode(options)?,
        Command::Decode(options) => text::decode(options)?,
    };
    let (mut out, text) =
        (std::io::stdout(), if arguments.json { format!("{object}\n") } else { text });
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(problems),
    }
}
