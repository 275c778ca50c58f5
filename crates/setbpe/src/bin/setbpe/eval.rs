//! `eval`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use kindling_cli::{Output, Report};
use serde_json::json;

use crate::chart;
use crate::data::{EpisodeId, Pieces, Source, abridge};
use crate::encode::encode_all;
use crate::input::read_codec;

#[derive(clap::Args)]
pub(crate) struct Options {
    codec: PathBuf,
    #[command(flatten)]
    source: Source,
    /// Draw an episode against its reconstruction
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// The id of the episode to draw [default: the first]
    #[arg(long, value_name = "ID", requires = "svg")]
    episode: Option<String>,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let files = options.source.files()?;
    let svg = options
        .svg
        .as_ref()
        .map(|path| Output::new(path, files.paths().chain([&options.codec])))
        .transpose()?;
    let codec = read_codec(&options.codec)?;
    let data = options.source.read(&files, Some(&codec))?;
    let (pieces, dimensions) = (options.source.pieces(&data)?, data.dimensions);
    let (episodes, sequences) = (&pieces.episodes, encode_all(&codec, &pieces)?);
    let decode = |index: usize| {
        codec.decode(
            &sequences[index],
            episodes[index].actions.len() / dimensions,
            episodes[index].start,
        )
    };

    let (mut worst, mut squares, mut steps) = (vec![0f64; dimensions], vec![0.0; dimensions], 0);
    for (index, episode) in episodes.iter().enumerate() {
        steps += episode.actions.len() / dimensions;
        for (dimension, (decoded, value)) in
            (0..dimensions).cycle().zip(decode(index)?.into_iter().zip(episode.actions))
        {
            worst[dimension] = worst[dimension].max((decoded - value).abs());
            squares[dimension] += (decoded - value).powi(2);
        }
    }
    if let Some(svg) = svg {
        let mut recorded = Vec::new();
        let mut decoded = Vec::new();
        for index in pieces_to_draw(&pieces, options.episode.as_deref(), dimensions)? {
            recorded.extend(episodes[index].actions);
            decoded.extend(decode(index)?);
        }
        let chart = chart::draw(dimensions, codec.names(), [&recorded, &decoded])?;
        svg.write(|file| Ok(file.write_all(chart.as_bytes())?))?;
    }

    let (tokens, used) = (
        sequences.iter().map(Vec::len).sum::<usize>() as f64,
        sequences.iter().flatten().collect::<HashSet<_>>().len(),
    );
    let (per_step, per_episode) = (tokens / steps as f64, tokens / episodes.len() as f64);
    let rms: Vec<_> = squares.iter().map(|sum| (sum / steps as f64).sqrt()).collect();
    let mut text = format!(
        "{per_step:.3} tokens a step, {per_episode:.1} an episode; {used} of {} tokens used\n",
        codec.vocab_size()
    );
    text += "dimension  worst error    RMS error";
    (0..dimensions).for_each(|dimension| {
        text += &format!("\n{dimension:>9}  {:>11.3e}  {:>11.3e}", worst[dimension], rms[dimension])
    });
    let object = json!({
        "episodes": episodes.len(), "steps": steps, "tokens_per_step": per_step, "tokens_per_episode": per_episode,
        "max_error": worst, "rms_error": rms, "vocab_size": codec.vocab_size(), "tokens_used": used,
    });
    Report::new(text, object)
}

/// The pieces of one episode that do not overlap.
fn pieces_to_draw(pieces: &Pieces<'_>, id: Option<&str>, dimensions: usize) -> Result<Vec<usize>> {
    let id = id.map_or_else(|| pieces.origins[0].episode.clone(), EpisodeId::from_text);
    let mut chosen = Vec::new();
    let mut next_step = 0;
    for (index, origin) in pieces.origins.iter().enumerate() {
        if *origin.episode == id && origin.first_step >= next_step {
            chosen.push(index);
            next_step = origin.first_step + pieces.episodes[index].actions.len() / dimensions;
        }
    }
    if chosen.is_empty() {
        let mut ids: Vec<_> = pieces.origins.iter().map(|origin| origin.episode).collect();
        ids.dedup();
        bail!("there is no episode {id}, only {}", abridge(&ids));
    }
    Ok(chosen)
}
