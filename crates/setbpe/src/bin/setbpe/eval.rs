//! `eval`.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use crate::Report;
use crate::data::Source;
use crate::output::Output;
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
        .map(|path| Output::new(path, &[&options.codec, &options.source.data]))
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
        svg.write(|file| draw(file, dimensions, [episode.actions, &decode(options.episode)?]))?;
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
    Ok((text, object))
}

/// A panel for each dimension, with the recording in grey under its reconstruction.
fn draw(out: &mut dyn Write, dimensions: usize, curves: [&[f64]; 2]) -> Result<()> {
    const PANEL: f64 = 70.0;
    let (height, steps) = (PANEL * dimensions as f64 + 30.0, curves[0].len() / dimensions);
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {height}" font-family="sans-serif" font-size="11">"#
    )?;
    writeln!(
        out,
        r#"<rect width="800" height="{height}" fill="white"/><text x="110" y="16">{steps} steps: recorded (grey) and decoded (orange)</text>"#
    )?;
    for dimension in 0..dimensions {
        let values = |curve: &'_ [f64]| {
            curve.iter().skip(dimension).step_by(dimensions).copied().collect::<Vec<_>>()
        };
        let (curves, top) = (curves.map(values), 30.0 + PANEL * dimension as f64);
        let (low, high) = curves
            .iter()
            .flatten()
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (value.min(low), value.max(high)));
        for (row, label) in [
            (8.0, format!("{high:.3}")),
            (31.0, format!("dimension {dimension}")),
            (54.0, format!("{low:.3}")),
        ] {
            writeln!(out, r#"<text x="100" y="{}" text-anchor="end">{label}</text>"#, top + row)?;
        }
        for (curve, (colour, width)) in curves.iter().zip([("#94a3b8", 3), ("#c2410c", 1)]) {
            let point = |(step, value): (usize, &f64)| {
                let (across, down) = (
                    step as f64 / (steps.max(2) - 1) as f64,
                    (high - value) / (high - low).max(f64::MIN_POSITIVE),
                );
                format!("{:.1},{:.1}", 110.0 + 680.0 * across, top + 54.0 * down)
            };
            let points: Vec<_> = curve.iter().enumerate().map(point).collect();
            writeln!(
                out,
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#,
                points.join(" ")
            )?;
        }
    }
    Ok(writeln!(out, "</svg>")?)
}
