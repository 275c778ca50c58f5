//! `encode` and `decode`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kindling_cli::{Output, Report, npy, progress_bar, read_text};
use serde_json::json;
use setbpe::Codec;

use crate::data::{MAX_TEXT_MIB, Pieces, Source};

const MAX_CODEC_MIB: u64 = 256;

#[derive(serde::Serialize, serde::Deserialize)]
// A misspelt `start` would otherwise decode from zero.
#[serde(deny_unknown_fields)]
struct Line {
    episode: Option<usize>,
    first_step: Option<usize>,
    steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Vec<f64>>,
    tokens: Vec<u32>,
}

pub(crate) fn read_codec(path: &Path) -> Result<Codec> {
    let read = || anyhow::Ok(serde_json::from_str(&read_text(path, MAX_CODEC_MIB)?)?);
    read().with_context(|| format!("{} is not a codec", path.display()))
}

pub(crate) fn encode_all(codec: &Codec, pieces: &Pieces<'_>) -> Result<Vec<Vec<u32>>> {
    let bar = progress_bar("episodes", pieces.episodes.len());
    let sequences: Result<_, _> = bar.wrap_iter(codec.encode_each(&pieces.episodes)).collect();
    Ok(sequences.map_err(|error| pieces.locate(error))?)
}

#[derive(clap::Args)]
pub(crate) struct EncodeOptions {
    codec: PathBuf,
    #[command(flatten)]
    source: Source,
    #[arg(short, long, value_name = "TOKENS.jsonl")]
    output: PathBuf,
}

pub(crate) fn encode(options: &EncodeOptions) -> Result<Report> {
    let (output, codec) = (
        Output::new(&options.output, [&options.codec, &options.source.data])?,
        read_codec(&options.codec)?,
    );
    let data = options.source.read(Some(&codec))?;
    let pieces = options.source.pieces(&data)?;
    let (episodes, sequences) = (&pieces.episodes, encode_all(&codec, &pieces)?);
    let tokens: usize = sequences.iter().map(Vec::len).sum();
    output.write(|file| {
        episodes.iter().zip(sequences).zip(&pieces.origins).try_for_each(
            |((episode, tokens), origin)| {
                let line = Line {
                    episode: Some(origin.0),
                    first_step: Some(origin.1),
                    steps: Some(episode.actions.len() / data.dimensions),
                    start: episode.start.map(Into::into),
                    tokens,
                };
                Ok(writeln!(file, "{}", serde_json::to_string(&line)?)?)
            },
        )
    })?;
    Report::new(
        format!("{tokens} tokens for {} episodes", episodes.len()),
        json!({"episodes": episodes.len(), "tokens": tokens}),
    )
}

#[derive(clap::Args)]
pub(crate) struct DecodeOptions {
    codec: PathBuf,
    /// JSON lines with `tokens`, `steps`, and `start` unless that is zero
    tokens: PathBuf,
    /// The steps of lines that do not say
    #[arg(long, value_name = "STEPS")]
    horizon: Option<usize>,
    /// [episodes, steps, dims] for several episodes of one length; otherwise [steps, dims], end to end
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
}

pub(crate) fn decode(options: &DecodeOptions) -> Result<Report> {
    let (output, codec) = (
        Output::new(&options.output, [&options.codec, &options.tokens])?,
        read_codec(&options.codec)?,
    );
    let (name, mut episodes) = (options.tokens.display(), Vec::new());
    let text = read_text(&options.tokens, MAX_TEXT_MIB).with_context(|| name.to_string())?;
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let decode = || {
            let Line { steps, start, tokens, .. } = serde_json::from_str(line)?;
            let steps = steps.or(options.horizon).context("it has no `steps`; give --horizon")?;
            anyhow::Ok(codec.decode(&tokens, steps, start.as_deref())?)
        };
        episodes.push(decode().with_context(|| format!("{name}, line {number}"))?);
    }
    ensure!(!episodes.is_empty(), "{name} has no episodes");
    let (values, dimensions) = (episodes.iter().map(Vec::len).sum::<usize>(), codec.dimensions());
    let is_a_block =
        episodes.len() > 1 && episodes.iter().all(|episode| episode.len() == episodes[0].len());
    let shape = if is_a_block {
        vec![episodes.len(), episodes[0].len() / dimensions, dimensions]
    } else {
        vec![values / dimensions, dimensions]
    };
    output.write(|file| {
        npy::write_header::<f64>(file, &shape)?;
        Ok(episodes.iter().try_for_each(|actions| file.write_all(bytemuck::cast_slice(actions)))?)
    })?;
    Report::new(
        format!("{} episodes, as {shape:?}", episodes.len()),
        json!({"episodes": episodes.len(), "shape": shape}),
    )
}
