//! The `setbpe` command.

mod chart;
mod data;
mod decode;
mod encode;
mod eval;
mod fit;
mod input;
mod line;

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
    Encode(encode::Options),
    /// Turns such lines back into actions
    Decode(decode::Options),
    /// Measures a codec's tokens and errors on some actions
    Eval(eval::Options),
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::Train(options) => fit::train(&options),
        Command::Fit(options) => fit::fit(&options),
        Command::Encode(options) => encode::run(&options),
        Command::Decode(options) => decode::run(&options),
        Command::Eval(options) => eval::run(&options),
    };
    kindling_cli::finish(outcome, json)
}
