//! The `token-count` command.

mod count;
mod kv;
mod text;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use token_count::Model;

/// Some editors start a file with it. It is no part of the text.
const BYTE_ORDER_MARK: &str = "\u{feff}";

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

/// The problem with a total that is over `--max`.
fn over_limit(total: u64, max: Option<u64>) -> Option<String> {
    max.filter(|&max| total > max).map(|max| format!("{total} tokens are over --max {max}"))
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::Count(options) => count::run(&options),
        Command::Kv(options) => kv::run(&options),
        Command::Chat(options) => text::chat(&options),
        Command::Encode(options) => text::encode(&options),
        Command::Decode(options) => text::decode(&options),
    };
    kindling_cli::finish(outcome, json)
}
