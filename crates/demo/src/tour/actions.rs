//! setbpe.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use kindling_cli::npy::{Array, read_integers};
use rand_mt::Mt;
use setbpe::{ABSENT, Bins, MAX_DIMENSIONS, Records};

use super::{heading, progress, result, timed};

const MERGES: usize = 4000;

pub(crate) fn run(file: Option<&Path>) -> Result<()> {
    heading("setbpe");
    let (bins, cells) = match file {
        Some(path) => read(path).with_context(|| path.display().to_string())?,
        None => generate()?,
    };
    let (rows, dimensions) = (cells.len() / bins.dimensions(), bins.dimensions());
    let records = Records::aggregate(&bins, &cells)?;
    result(
        "actions",
        format_args!("{rows} of {dimensions} dimensions, {} distinct", records.weights().len()),
    );

    let (trained, training) = timed(|| {
        setbpe::train_with_progress(&records, bins.atoms() + MERGES, |step| {
            if step.merges.is_multiple_of(MERGES / 2) {
                progress(format_args!(
                    "{} merges, {:.2} tokens an action",
                    step.merges, step.tokens_per_action
                ));
            }
        })
    });
    let (vocabulary, report) = trained?;
    result("trained", format_args!("{} merges in {training:.0?}", report.merges));
    result(
        "tokens an action",
        format_args!(
            "{:.2}, from {:.2}",
            report.tokens_per_action, report.tokens_per_action_initial
        ),
    );

    let (encoded, encoding) = timed(|| vocabulary.encode_rows(&cells));
    for (row, tokens) in cells.chunks(dimensions).zip(encoded?.rows()) {
        let active: Vec<_> = row.iter().map(|&cell| cell != ABSENT).collect();
        ensure!(vocabulary.decode_active(tokens, &active)? == row, "{row:?} did not come back");
    }
    result("round trip", format_args!("all {rows} exact, encoded in {encoding:.0?}"));
    Ok(())
}

/// A seven-axis arm whose axes follow two slowly wandering intents.
fn generate() -> Result<(Bins, Vec<i32>)> {
    let (bins, mut random) = (Bins::new([17, 17, 17, 41, 41, 41, 2])?, Mt::new(0));
    let mut noise = || random.next_u32() as f32 / u32::MAX as f32 - 0.5;
    let (mut intents, mut cells) = ([0.0; 2], Vec::new());
    for _ in 0..300_000 {
        intents = intents.map(|intent| 0.97 * intent + 0.1 * noise());
        for (axis, &count) in bins.counts().iter().enumerate() {
            let (sin, cos) = (axis as f32).sin_cos();
            let position = 0.5 + sin * intents[0] + cos * intents[1] + 0.08 * noise();
            cells.push(((position * count as f32) as i32).clamp(0, count as i32 - 1));
        }
    }
    Ok((bins, cells))
}

/// The file's rows, and as many bins as its largest cells need.
fn read(path: &Path) -> Result<(Bins, Vec<i32>)> {
    let Array { shape, values: cells } = read_integers::<i32>(path)?;
    let [_, dimensions] = shape[..] else {
        bail!("its shape is {shape:?}, not [rows, dimensions]")
    };
    let bins_of = |dimension| {
        cells.iter().skip(dimension).step_by(dimensions).fold(0, |most, &cell| cell.max(most))
            as u32
            + 1
    };
    Ok((
        Bins::new((0..dimensions.min(MAX_DIMENSIONS + 1)).map(bins_of).collect::<Vec<_>>())?,
        cells,
    ))
}
