//! A row for each step, with or without a header.

use anyhow::{Context, Result, ensure};

use super::Data;

const EPISODE_COLUMNS: [&str; 4] = ["episode", "episode_index", "episode_id", "demo"];
/// Columns that number the rows. One without a name is pandas' index.
const COUNTING_COLUMNS: [&str; 8] =
    ["", "index", "step", "frame", "frame_index", "t", "time", "timestamp"];

pub(super) fn read(data: &mut Data, text: &str) -> Result<()> {
    let last_line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let delimiter = [b'\t', b';', b'|']
        .into_iter()
        .find(|&mark| last_line.contains(char::from(mark)))
        .unwrap_or(b',');
    // Where commas do not part the columns, they are decimal ones.
    let number =
        |field: &str| field.replace(',', if delimiter == b',' { "," } else { "." }).parse::<f64>();
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let mut rows = reader
        .records()
        .filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)))
        .peekable();

    let Some(Ok(first)) = rows.peek() else { return Ok(()) };
    let (columns, has_header) = (first.len(), first.iter().all(|field| number(field).is_err()));
    let names: Vec<_> = first.iter().filter(|_| has_header).map(str::to_lowercase).collect();
    let is_among = |column: usize, known: &[&str]| {
        names.get(column).is_some_and(|name| known.contains(&name.as_str()))
    };
    let episode_column = (0..columns).find(|&column| is_among(column, &EPISODE_COLUMNS));
    let actions: Vec<_> = (0..columns)
        .filter(|&column| Some(column) != episode_column && !is_among(column, &COUNTING_COLUMNS))
        .collect();

    let mut seen = Vec::new();
    for row in rows.skip(has_header.into()) {
        let row = row?;
        let line = row.position().map_or(0, csv::Position::line);
        ensure!(
            row.len() == columns,
            "line {line} has {} fields, but the first has {columns}; a title or comment must go",
            row.len()
        );
        let value = |&column: &usize| {
            number(&row[column]).with_context(|| {
                format!("line {line}, column {}: {:?} is not a number", column + 1, &row[column])
            })
        };
        let values = actions.iter().map(value).collect::<Result<Vec<_>>>()?;
        let is_numbering = (0..).zip(&row).all(|(column, field)| field == column.to_string());
        ensure!(
            has_header || !seen.is_empty() || columns < 2 || !is_numbering,
            "line {line} may be a header of column numbers or a step; give the columns names"
        );

        let episode = episode_column.map_or("", |column| &row[column]);
        let is_new = seen.last().is_none_or(|last| last != episode);
        if is_new {
            ensure!(
                !seen.iter().any(|earlier| earlier == episode),
                "line {line} returns to episode {episode:?}; sort the rows by episode"
            );
            seen.push(episode.to_owned());
        }
        data.add(&values, values.len(), is_new)?;
    }
    Ok(())
}
