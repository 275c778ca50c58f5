//! The `kv-blocks` command.

mod chart;
mod files;
mod replay;

use std::path::PathBuf;
use std::process::ExitCode;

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

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let outcome = match command {
        Command::Inspect { path } => files::inspect(&path),
        Command::Verify { path } => files::verify(&path),
        Command::Gc { folder, max_bytes } => files::collect_garbage(&folder, max_bytes),
        Command::Export { file, output } => files::export(&file, &output),
        Command::Replay(options) => replay::run(&options),
    };
    kindling_cli::finish(outcome, json)
}
