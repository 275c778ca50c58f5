//! Every field of a file as a number, and what each column holds besides.

use anyhow::{Result, bail, ensure};

use super::layout::Layout;
use super::numbers::{DecimalMark, Evidence, Field, Sighting, is_number};
use crate::data::table::{self, Span};
use crate::data::{EpisodeId, Reading};

pub(super) struct Fields {
    /// Row after row, with NaN for what is no number.
    pub(super) values: Vec<f64>,
    pub(super) columns: Vec<Column>,
    pub(super) spans: Vec<Span>,
}

#[derive(Clone, Default)]
pub(super) struct Column {
    pub(super) evidence: Evidence,
    numbers: usize,
    texts: usize,
    first_text: Option<Sighting>,
    first_missing: Option<Sighting>,
}

impl Fields {
    pub(super) fn read(
        layout: &Layout<'_>,
        episode_column: Option<usize>,
        mark: Option<DecimalMark>,
        reading: &Reading<'_>,
    ) -> Result<Self> {
        let mut values = Vec::new();
        let mut columns = vec![Column::default(); layout.width];
        let mut spans = Vec::new();
        for (line, row) in layout.steps() {
            ensure!(
                row.len() == layout.width,
                "line {line} has {} fields, but the first has {}; a title or comment must go",
                row.len(),
                layout.width
            );
            ensure!(
                !values.is_empty() || row.iter().any(is_number),
                "line {line} has no number; there may be one line of names, and no title or units"
            );
            reading.check_room(values.len() + row.len())?;
            for (column, text) in columns.iter_mut().zip(&row) {
                values.push(column.read(text.trim(), line, mark, layout.delimiter)?);
            }
            if let Some(place) = episode_column {
                table::add_row(&mut spans, EpisodeId::from_text(row[place].trim()));
            }
        }
        Ok(Self { values, columns, spans })
    }

    pub(super) fn values_of(&self, place: usize) -> impl Iterator<Item = f64> {
        self.values.iter().skip(place).step_by(self.columns.len()).copied()
    }
}

impl Column {
    fn read(
        &mut self,
        text: &str,
        line: u64,
        mark: Option<DecimalMark>,
        delimiter: Option<u8>,
    ) -> Result<f64> {
        let sighting = || Sighting { line, text: text.into() };
        match self.evidence.read(text, line, mark) {
            Field::Number(value) => {
                self.numbers += 1;
                return Ok(value);
            }
            Field::Missing => _ = self.first_missing.get_or_insert_with(sighting),
            Field::Text => {
                ensure!(
                    delimiter.is_none_or(|delimiter| !holds_rows(text, delimiter.into())),
                    "line {line} opens a quote that takes in the rows after it; close or remove it"
                );
                self.texts += 1;
                self.first_text.get_or_insert_with(sighting);
            }
        }
        Ok(f64::NAN)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.numbers + self.texts == 0
    }

    /// Whether it is mostly text, or has nothing in it.
    pub(super) fn is_text(&self) -> bool {
        self.texts > self.numbers || self.is_empty()
    }

    /// Whether its text is numbers in some wrapping, such as `0.5 m` or `[0.5, 1]`.
    pub(super) fn hides_numbers(&self) -> bool {
        self.first_text.as_ref().is_some_and(|Sighting { text, .. }| {
            let is_unit = |c: char| c.is_alphabetic() || " /%°²".contains(c);
            let amount = text.trim_end_matches(is_unit);
            let is_measure = amount.ends_with(|c: char| c.is_ascii_digit()) && is_number(amount);
            let inside = text.split_once(['[', '(']).filter(|_| text.ends_with([']', ')']));
            let is_list = inside.is_some_and(|(before, inside)| {
                let first =
                    inside.trim_start_matches(['[', ' ']).split([',', ' ', ']', ')']).next();
                !before.contains(' ') && first.is_some_and(is_number)
            });
            is_measure || is_list
        })
    }

    /// Refuses text. `place` is the column's, from 0.
    pub(super) fn check_no_text(&self, place: usize) -> Result<()> {
        refuse(self.first_text.as_ref(), place, "is not a number")
    }

    /// Refuses a field with no value.
    pub(super) fn check_full(&self, place: usize) -> Result<()> {
        refuse(self.first_missing.as_ref(), place, "is no value; fill it in or remove the row")
    }
}

fn refuse(field: Option<&Sighting>, place: usize, fault: &str) -> Result<()> {
    match field {
        Some(Sighting { line, text }) => {
            bail!("line {line}: column {}: {text:?} {fault}", place + 1)
        }
        None => Ok(()),
    }
}

/// Whether a later line of a quoted field reads like a row of numbers.
fn holds_rows(text: &str, delimiter: char) -> bool {
    text.lines()
        .skip(1)
        .any(|line| line.contains(delimiter) && line.split(delimiter).any(is_number))
}
