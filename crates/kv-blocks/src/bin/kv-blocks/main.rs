//! The `kv-blocks` command.

mod chart;
mod files;
mod replay;
mod trace;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Looks after kv-blocks' files and stores, and tries out cache sizes on a trace.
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
    /// Describes a .eng file, or a store's folder
    Inspect { path: PathBuf },
    /// Checks a .eng file, or every block of a store; exits with 1 if any is damaged
    Verify { path: PathBuf },
    /// Deletes a store's damaged and unreachable blocks
    Gc {
        folder: PathBuf,
        /// Also evict the least recently used blocks until the store fits in this many bytes
        #[arg(long, value_name = "BYTES")]
        max_bytes: Option<u64>,
    },
    /// Decodes a .eng file to tensors `keys` and `values`, each [layers, kv_heads, tokens, dim]
    Export {
        file: PathBuf,
        /// The safetensors file to write
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Runs the store's index and policy over a trace, without payloads, and prints the hit rate
    Replay(replay::Options),
}

/// A command's result, in both forms.
struct Report {
    text: String,
    json: serde_json::Value,
    is_failure: bool,
}

fn run(Arguments { command, json }: Arguments) -> Result<ExitCode> {
    let report = match command {
        Command::Inspect { path } => files::inspect(&path),
        Command::Verify { path } => files::verify(&path),
        Command::Gc { folder, max_bytes } => files::collect_garbage(&folder, max_bytes),
        Command::Export { file, output } => files::export(&file, &output),
        Command::Replay(options) => replay::run(&options),
    }?;
    let printed =
        writeln!(std::io::stdout(), "{}", if json { report.json.to_string() } else { report.text });
    // A reader such as `head` may have had enough.
    printed.or_else(|error| {
        if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
    })?;
    Ok(if report.is_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// Drawn only if standard error is a terminal, and cleared when dropped.
fn progress_bar() -> indicatif::ProgressBar {
    indicatif::ProgressBar::no_length().with_finish(indicatif::ProgressFinish::AndClear)
}
