//! A row for each step, with or without a header.

use anyhow::{Context, Result, ensure};
use kindling_cli::csv::{self, StringRecord};

use super::Data;

const EPISODE_COLUMNS: [&str; 4] = ["episode", "episode_index", "episode_id", "demo"];
/// Columns that may number the rows. One without a name is pandas' index.
const COUNTING_COLUMNS: [&str; 9] =
    ["", "unnamed: 0", "index", "step", "frame", "frame_index", "t", "time", "timestamp"];

pub(super) fn read(data: &mut Data, text: &str) -> Result<()> {
    // numpy's `savetxt` puts this before its header.
    let text = text.strip_prefix("# ").unwrap_or(text);
    let last_line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let delimiter = b"\t;|,".iter().copied().find(|&mark| last_line.contains(char::from(mark)));
    let number = |field: &str| {
        let field = field.trim();
        if delimiter == Some(b',') { field.parse::<f64>() } else { field.replace(',', ".").parse() }
    };
    let Some((first_line, first)) = rows(text, delimiter).next() else { return Ok(()) };
    let first: Vec<_> = first.iter().map(str::trim).collect();
    // pandas numbers the columns that have no names.
    let numbers: Vec<_> = first.iter().copied().filter(|field| number(field).is_ok()).collect();
    let has_header = (0..).zip(&numbers).all(|(column, field)| *field == column.to_string())
        && numbers != ["0"]
        || numbers.is_empty();
    ensure!(
        !has_header || numbers.len() < first.len(),
        "line {first_line} may be a header of column numbers or a step; give the columns names"
    );
    let steps = || rows(text, delimiter).skip(has_header.into());
    let is_named =
        |column: usize, known: &[&str]| has_header && known.contains(&&*bare_name(first[column]));
    let episode_column = (0..first.len()).find(|&column| is_named(column, &EPISODE_COLUMNS));
    let rises = |column: usize| {
        let mut last = None;
        steps().all(|(_, row)| {
            let (episode, count) =
                (field(&row, episode_column), number(field(&row, Some(column))).ok());
            last.replace((episode.to_owned(), count)).is_none_or(|(earlier, before)| {
                earlier != episode || before.zip(count).is_none_or(|(before, count)| before < count)
            })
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
    for (line, row) in steps() {
        ensure!(
            row.len() == first.len(),
            "line {line} has {} fields, but the first has {}; a title or comment must go",
            row.len(),
            first.len()
        );
        ensure!(
            !data.is_empty() || row.iter().any(|field| number(field).is_ok()),
            "line {line} has no number; there may be one line of names, and no title or units"
        );
        let value = |&column: &usize| {
            number(&row[column]).with_context(|| {
                format!("column {}: {:?} is not a number", column + 1, &row[column])
            })
        };
        let values = actions.iter().map(value).collect::<Result<Vec<_>>>();
        values
            .and_then(|values| data.add_step(field(&row, episode_column), &values))
            .with_context(|| format!("line {line}"))?;
    }
    Ok(())
}

/// In lower case, and without any unit.
pub(super) fn bare_name(name: &str) -> String {
    name.split(['(', '[']).next().unwrap_or_default().trim().to_lowercase()
}

/// Empty if there is none.
fn field(row: &StringRecord, column: Option<usize>) -> &str {
    column.and_then(|column| row.get(column)).unwrap_or_default().trim()
}

/// With no delimiter, whitespace parts the fields.
fn rows(text: &str, delimiter: Option<u8>) -> Box<dyn Iterator<Item = (u64, StringRecord)> + '_> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    match delimiter {
        Some(delimiter) => Box::new(csv::rows(text, delimiter)),
        None => Box::new(lines.map(|(number, line)| (number, line.split_whitespace().collect()))),
    }
}
