//! The `setbpe` command.

mod data;
mod eval;
mod fit;
mod output;
mod tokens;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Turns robot actions into few tokens, and back.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Learns spatial merges alone, from rows of cells
    Train(fit::TrainOptions),
    /// Learns a codec from recorded actions
    Fit(fit::FitOptions),
    /// Writes a JSON line of tokens for each episode
    Encode(tokens::EncodeOptions),
    /// Turns such lines back into actions
    Decode(tokens::DecodeOptions),
    /// Measures a codec's tokens and errors on some actions
    Eval(eval::Options),
}

/// A command's result, as text and as JSON.
type Report = (String, serde_json::Value);

fn run(Arguments { command, json }: Arguments) -> Result<()> {
    let (text, object) = match command {
        Command::Train(options) => fit::train(&options),
        Command::Fit(options) => fit::fit(&options),
        Command::Encode(options) => tokens::encode(&options),
        Command::Decode(options) => tokens::decode(&options),
        Command::Eval(options) => eval::run(&options),
    }?;
    match writeln!(std::io::stdout(), "{}", if json { object.to_string() } else { text }) {
        // A reader such as `head` may have had enough.
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}

fn main() -> ExitCode {
    run(Arguments::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
