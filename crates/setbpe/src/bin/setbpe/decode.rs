//! `decode`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kindling_cli::{Output, Report, csv, note, npy, read_text};
use setbpe::Codec;

use crate::data::{EpisodeId, abridge};
use crate::input::{MAX_TEXT_MIB, read_codec, read_file};
use crate::line::Line;

#[derive(clap::Args)]
pub(crate) struct Options {
    codec: PathBuf,
    /// JSON lines with `codec`, `tokens`, `steps`, and `start` unless that is zero
    tokens: PathBuf,
    /// The steps of lines that do not say
    #[arg(long, value_name = "STEPS")]
    horizon: Option<usize>,
    /// A .csv has each row's episode and step. Any other is npy: [episodes, steps, dims] for several episodes of one length; otherwise [steps, dims], end to end
    #[arg(short, long, value_name = "OUT.npy|OUT.csv")]
    output: PathBuf,
}

/// What one line decodes to.
struct Decoded {
    episode: EpisodeId,
    first_step: usize,
    steps: usize,
    actions: Vec<f64>,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let output = Output::new(&options.output, [&options.codec, &options.tokens])?;
    let codec = read_codec(&options.codec)?;
    let lines = read_file(&options.tokens, |path| decode_file(path, &codec, options.horizon))?;

    let is_csv = options.output.extension().is_some_and(|end| end.eq_ignore_ascii_case("csv"));
    let steps: Vec<_> = lines.iter().map(|line| line.steps).collect();
    let is_a_block = !is_csv && steps.len() > 1 && steps.iter().all(|&own| own == steps[0]);
    let shape = if is_a_block {
        vec![lines.len(), steps[0], codec.dimensions()]
    } else {
        vec![steps.iter().sum(), codec.dimensions()]
    };
    output.write(|file| {
        if is_csv { write_csv(file, &lines, &codec) } else { write_npy(file, &lines, &shape) }
    })?;

    let ids: Vec<_> = lines.iter().map(|line| &line.episode).collect();
    let first_steps: Vec<_> = lines.iter().map(|line| line.first_step).collect();
    let mut distinct = ids.clone();
    distinct.dedup();
    Report::new(
        format!("{} episodes, as {shape:?}\nepisode ids: {}", lines.len(), abridge(&distinct)),
        Summary { episodes: lines.len(), shape, episode_ids: ids, first_steps, steps },
    )
}

/// The last three have an entry for each line.
#[derive(serde::Serialize)]
struct Summary<'a> {
    episodes: usize,
    shape: Vec<usize>,
    episode_ids: Vec<&'a EpisodeId>,
    first_steps: Vec<usize>,
    steps: Vec<usize>,
}

fn decode_file(path: &Path, codec: &Codec, horizon: Option<usize>) -> Result<Vec<Decoded>> {
    let digest = codec.digest();
    let text = read_text(path, MAX_TEXT_MIB)?;
    let mut decoded = Vec::new();
    let mut unchecked = 0;
    for (number, text) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let mut decode = || {
            let line = Line::parse(text, &digest)?;
            unchecked += usize::from(line.codec.is_none());
            let steps = line.steps.or(horizon).context("it has no `steps`; give --horizon")?;
            anyhow::Ok(Decoded {
                actions: codec.decode(&line.tokens, steps, line.start.as_deref())?,
                episode: line.episode.unwrap_or(EpisodeId::Number(decoded.len() as i64)),
                first_step: line.first_step.unwrap_or(0),
                steps,
            })
        };
        let line = decode().with_context(|| format!("line {number}"))?;
        decoded.push(line);
    }
    ensure!(!decoded.is_empty(), "it has no episodes");
    if unchecked > 0 {
        note(format_args!("{unchecked} lines name no codec, and are taken to be of this one"));
    }
    Ok(decoded)
}

fn write_npy(file: &mut dyn Write, lines: &[Decoded], shape: &[usize]) -> Result<()> {
    npy::write_header::<f64>(file, shape)?;
    for line in lines {
        file.write_all(bytemuck::cast_slice(&line.actions))?;
    }
    Ok(())
}

fn write_csv(file: &mut dyn Write, lines: &[Decoded], codec: &Codec) -> Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(file);
    let mut header = vec!["episode".to_owned(), "step".to_owned()];
    match codec.names() {
        [] => header.extend((0..codec.dimensions()).map(|place| format!("action[{place}]"))),
        names => header.extend_from_slice(names),
    }
    writer.write_record(header)?;
    for line in lines {
        for (offset, action) in line.actions.chunks(codec.dimensions()).enumerate() {
            writer.serialize((&line.episode, line.first_step.saturating_add(offset), action))?;
        }
    }
    Ok(writer.flush()?)
}
