//! A row for each step, with or without a header.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;

use super::Data;

const EPISODE_COLUMNS: [&str; 4] = ["episode", "episode_index", "episode_id", "demo"];
/// Columns that may number the rows. One without a name is pandas' index.
const COUNTING_COLUMNS: [&str; 9] =
    ["", "unnamed: 0", "index", "step", "frame", "frame_index", "t", "time", "timestamp"];

pub(super) fn read(data: &mut Data, text: &str) -> Result<()> {
    let (rows, has_decimal_commas) = split(text)?;
    let number = |field: &str| {
        let field = field.trim();
        if has_decimal_commas { field.replace(',', ".").parse::<f64>() } else { field.parse() }
    };
    let Some((first_line, first)) = rows.first() else { return Ok(()) };
    let first: Vec<_> = first.iter().map(str::trim).collect();
    for (line, row) in &rows {
        ensure!(
            row.len() == first.len(),
            "line {line} has {} fields, but the first has {}; a title or comment must go",
            row.len(),
            first.len()
        );
    }

    // pandas numbers the columns that have no names.
    let numbers: Vec<_> = first.iter().copied().filter(|field| number(field).is_ok()).collect();
    let has_header = (0..).zip(&numbers).all(|(column, field)| *field == column.to_string())
        && numbers != ["0"]
        || numbers.is_empty();
    ensure!(
        !has_header || numbers.len() < first.len(),
        "line {first_line} may be a header of column numbers or a step; give the columns names"
    );
    let steps = &rows[usize::from(has_header)..];
    if let Some((line, _)) =
        steps.first().filter(|(_, row)| row.iter().all(|field| number(field).is_err()))
    {
        bail!("line {line} has no number; there may be one line of names, and no title or units");
    }
    let is_named =
        |column: usize, known: &[&str]| has_header && known.contains(&&*bare_name(first[column]));
    let episode_column = (0..first.len()).find(|&column| is_named(column, &EPISODE_COLUMNS));
    let episode_of = |step: usize| episode_column.map_or("", |column| steps[step].1[column].trim());
    let rises = |column: usize| {
        let is_later = |a: &StringRecord, b: &StringRecord| {
            number(&a[column]).ok().zip(number(&b[column]).ok()).is_none_or(|(a, b)| a < b)
        };
        (1..steps.len()).all(|step| {
            episode_of(step - 1) != episode_of(step) || is_later(&steps[step - 1].1, &steps[step].1)
        })
    };
    let (skipped, actions): (Vec<_>, Vec<_>) =
        (0..first.len()).filter(|&column| Some(column) != episode_column).partition(|&column| {
            is_named(column, &COUNTING_COLUMNS) && (first[column].is_empty() || rises(column))
        });
    skipped.iter().for_each(|&column| {
        eprintln!(
            "column {}, {:?}, counts the rows, and is not an action",
            column + 1,
            first[column]
        )
    });

    if has_header {
        data.names = actions.iter().map(|&column| first[column].into()).collect();
    }
    for (step, (line, row)) in steps.iter().enumerate() {
        let value = |&column: &usize| {
            number(&row[column]).with_context(|| {
                format!("column {}: {:?} is not a number", column + 1, &row[column])
            })
        };
        let values = actions.iter().map(value).collect::<Result<Vec<_>>>();
        values
            .and_then(|values| data.add_step(episode_of(step), &values))
            .with_context(|| format!("line {line}"))?;
    }
    Ok(())
}

/// In lower case, and without any unit.
pub(super) fn bare_name(name: &str) -> String {
    name.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase()
}

/// The rows that are not blank, with their line numbers, and whether a comma is a decimal one.
fn split(text: &str) -> Result<(Vec<(u64, StringRecord)>, bool)> {
    // numpy's `savetxt` puts this before its header.
    let text = text.strip_prefix("# ").unwrap_or(text);
    let last_line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let mut rows = Vec::new();
    let delimiter =
        [b'\t', b';', b'|', b','].into_iter().find(|&mark| last_line.contains(char::from(mark)));
    if let Some(delimiter) = delimiter {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        for row in builder.from_reader(text.as_bytes()).into_records() {
            let row = row?;
            rows.push((row.position().map_or(0, csv::Position::line), row));
        }
    } else {
        rows.extend((1..).zip(text.lines().map(|line| line.split_whitespace().collect())));
    }
    rows.retain(|(_, row): &(_, StringRecord)| row.iter().any(|field| !field.trim().is_empty()));
    Ok((rows, delimiter != Some(b',')))
}
