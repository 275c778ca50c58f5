//! The `setbpe` command.

mod chart;
mod data;
mod eval;
mod fit;

mod tokens;

use std::process::ExitCode;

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

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::Train(options) => fit::train(&options),
        Command::Fit(options) => fit::fit(&options),
        Command::Encode(options) => tokens::encode(&options),
        Command::Decode(options) => tokens::decode(&options),
        Command::Eval(options) => eval::run(&options),
    };
    kindling_cli::finish(outcome, json)
}
