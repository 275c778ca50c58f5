//! How a file parts its fields, and whether it names them.

use anyhow::{Result, ensure};
use kindling_cli::csv::{self, StringRecord};

use super::numbers::is_number;

/// Commas come last, as they may also be within numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";
/// How many rows a delimiter must part evenly.
const ROWS_TO_AGREE: usize = 50;

pub(super) struct Layout<'a> {
    text: &'a str,
    /// With none, whitespace parts the fields.
    pub(super) delimiter: Option<u8>,
    pub(super) width: usize,
    /// Empty if there is no header.
    pub(super) names: Vec<String>,
}

impl<'a> Layout<'a> {
    /// `None` if there are no rows.
    pub(super) fn of(text: &'a str) -> Result<Option<Self>> {
        // numpy's `savetxt` puts this before its header.
        let text = text.strip_prefix("# ").unwrap_or(text);
        let delimiter = delimiter(text);
        let Some((line, first)) = rows(text, delimiter).next() else { return Ok(None) };
        let first: Vec<_> = first.iter().map(str::trim).collect();
        // pandas numbers the columns that have no names.
        let numbers: Vec<_> = first.iter().copied().filter(|field| is_number(field)).collect();
        let has_header = numbers != ["0"]
            && (0..).zip(&numbers).all(|(column, field)| *field == column.to_string());
        let is_text = |field: &str| !field.trim().is_empty() && !is_number(field);
        if has_header && !numbers.is_empty() {
            // Only a blank, or text above a number, shows that `0, 1` is not a step.
            let second = rows(text, delimiter).nth(1).map(|(_, row)| row).unwrap_or_default();
            let is_name = |(place, field): (usize, &&str)| {
                field.is_empty() || is_text(field) && !second.get(place).is_some_and(is_text)
            };
            ensure!(
                first.iter().enumerate().any(is_name),
                "line {line} may be a header of column numbers or a step; give the columns names"
            );
        }
        let names =
            if has_header { first.iter().map(|&name| name.into()).collect() } else { Vec::new() };
        Ok(Some(Self { text, delimiter, width: first.len(), names }))
    }

    /// The rows after any header, each with its line.
    pub(super) fn steps(&self) -> impl Iterator<Item = (u64, StringRecord)> + 'a {
        rows(self.text, self.delimiter).skip(usize::from(!self.names.is_empty()))
    }

    /// The lines such as `,,`, which is how pandas writes a step of NaN. Those at the end do not
    /// count, as spreadsheets leave them there.
    pub(super) fn empty_rows(&self) -> impl Iterator<Item = u64> + 'a {
        let delimiter = self.delimiter.map(char::from);
        let is_filler = move |c: char| Some(c) == delimiter || c.is_whitespace();
        let is_empty_row = move |line: &str| {
            line.chars().all(is_filler) && delimiter.is_some_and(|mark| line.contains(mark))
        };
        let lines = (1..).zip(self.text.trim_end_matches(is_filler).lines());
        lines.filter(move |(_, line)| is_empty_row(line)).map(|(number, _)| number)
    }
}

fn delimiter(text: &str) -> Option<u8> {
    let parts_evenly = |delimiter: Option<u8>| {
        let mut widths = rows(text, delimiter).take(ROWS_TO_AGREE).map(|(_, row)| row.len());
        widths.next().is_some_and(|first| first > 1 && widths.all(|width| width == first))
    };
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let first_line = lines.next().unwrap_or_default();
    let in_line = |line: &str| {
        DELIMITERS.into_iter().filter(|&mark| line.contains(char::from(mark))).collect::<Vec<_>>()
    };
    if let Some(mark) = in_line(first_line).into_iter().find(|&mark| parts_evenly(Some(mark))) {
        return Some(mark);
    }
    if parts_evenly(None) && in_line(first_line).is_empty() {
        return None;
    }
    // One column, or rows that will be refused: a title may be above them, so the last decides.
    in_line(lines.next_back().unwrap_or(first_line)).first().copied()
}

fn rows(text: &str, delimiter: Option<u8>) -> Box<dyn Iterator<Item = (u64, StringRecord)> + '_> {
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    match delimiter {
        Some(delimiter) => Box::new(csv::rows(text, delimiter)),
        None => Box::new(lines.map(|(number, line)| (number, line.split_whitespace().collect()))),
    }
}
