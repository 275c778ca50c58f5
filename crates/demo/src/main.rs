//! A tour of the crates: `cargo xtask demo`.

mod tour;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// A tour of Kindling's crates, on generated input or on yours.
#[derive(Parser)]
#[command(bin_name = "cargo xtask demo")]
struct Options {
    /// A small Llama with a ChatML template: a hub id or a folder
    #[arg(long, default_value = tour::language::MODEL)]
    model: String,
    /// A text file to ask the model about [default: the Apache licence]
    #[arg(long, value_name = "FILE")]
    document: Option<PathBuf>,
    /// Quantised actions for Set-BPE: an npy file of integers, [rows, dimensions]
    #[arg(long, value_name = "FILE")]
    actions: Option<PathBuf>,
    /// Sparse attention: an HDF5 file that has a `pca_basis`
    #[arg(long, value_name = "FILE")]
    attention: Option<PathBuf>,
    /// Act as the second process, on the blocks in this folder
    #[arg(long, hide = true)]
    resume: Option<PathBuf>,
}

fn main() -> ExitCode {
    let outcome = run(Options::parse());
    outcome
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: Options) -> Result<()> {
    let (model, document) = (options.model.as_str(), options.document.as_deref());
    if let Some(blocks) = &options.resume {
        return tour::language::resume(model, blocks);
    }
    tour::language::run(model, document)?;
    tour::actions::run(options.actions.as_deref())?;
    #[cfg(feature = "hdf5")]
    tour::attention::run(options.attention.as_deref())?;
    Ok(())
}
