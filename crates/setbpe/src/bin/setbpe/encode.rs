//! `encode`.

use std::path::PathBuf;

use anyhow::Result;
use kindling_cli::{Output, Report, progress_bar};
use serde_json::json;
use setbpe::Codec;

use crate::data::{Pieces, Source};
use crate::input::read_codec;
use crate::line::{Line, VERSION};

pub(crate) fn encode_all(codec: &Codec, pieces: &Pieces<'_>) -> Result<Vec<Vec<u32>>> {
    let bar = progress_bar("episodes", pieces.episodes.len());
    let sequences: Result<_, _> = bar.wrap_iter(codec.encode_each(&pieces.episodes)).collect();
    sequences.map_err(|error| pieces.locate(error))
}

#[derive(clap::Args)]
pub(crate) struct Options {
    codec: PathBuf,
    #[command(flatten)]
    source: Source,
    #[arg(short, long, value_name = "TOKENS.jsonl")]
    output: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let files = options.source.files()?;
    let output = Output::new(&options.output, files.paths().chain([&options.codec]))?;
    let codec = read_codec(&options.codec)?;
    let digest = codec.digest();
    let data = options.source.read(&files, Some(&codec))?;
    let pieces = options.source.pieces(&data)?;
    let episodes = &pieces.episodes;
    let sequences = encode_all(&codec, &pieces)?;
    let tokens: usize = sequences.iter().map(Vec::len).sum();
    output.write(|file| {
        for ((episode, origin), tokens) in episodes.iter().zip(&pieces.origins).zip(sequences) {
            let line = Line {
                version: Some(VERSION),
                codec: Some(digest.clone()),
                episode: Some(origin.episode.clone()),
                first_step: Some(origin.first_step),
                steps: Some(episode.actions.len() / data.dimensions),
                start: episode.start.map(Into::into),
                tokens,
            };
            writeln!(file, "{}", serde_json::to_string(&line)?)?;
        }
        Ok(())
    })?;
    Report::new(
        format!("{tokens} tokens for {} episodes", episodes.len()),
        json!({"codec": digest, "episodes": episodes.len(), "tokens": tokens}),
    )
}
