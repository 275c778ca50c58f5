//! `eval`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use kindling_cli::{Output, Report};
use serde_json::json;

use crate::chart;
use crate::data::Source;
use crate::tokens::{encode_all, read_codec};

#[derive(clap::Args)]
pub(crate) struct Options {
    codec: PathBuf,
    #[command(flatten)]
    source: Source,
    /// Draw an episode against its reconstruction
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Which episode to draw, from 0
    #[arg(long, default_value = "0", requires = "svg")]
    episode: usize,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let svg = options
        .svg
        .as_ref()
        .map(|path| Output::new(path, [&options.codec, &options.source.data]))
        .transpose()?;
    let codec = read_codec(&options.codec)?;
    let data = options.source.read(Some(&codec))?;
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
        let episode = episodes
            .get(options.episode)
            .with_context(|| format!("--episode must be under {}", episodes.len()))?;
        let chart =
            chart::draw(dimensions, codec.names(), [episode.actions, &decode(options.episode)?])?;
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
