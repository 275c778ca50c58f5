//! Rows as a file has them, whatever its format.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::columns::{BASE, Role, is_whole_action};
use super::{EpisodeId, Reading};

pub(super) const WHOLE_CHUNKS: &str = "each row is a whole chunk of steps; save one step to a row";

#[derive(Default)]
pub(super) struct Table {
    /// The file's path within the data set's folder.
    pub(super) file: String,
    pub(super) dimensions: usize,
    /// Empty unless the file names its dimensions.
    pub(super) names: Vec<String>,
    /// Row after row.
    pub(super) actions: Vec<f64>,
    /// Empty if the file does not say which episodes it holds.
    pub(super) spans: Vec<Span>,
    pub(super) order: Option<Order>,
}

/// Consecutive rows of one episode.
pub(super) struct Span {
    pub(super) episode: EpisodeId,
    pub(super) rows: usize,
}

/// The column that says when each row happened.
pub(super) struct Order {
    pub(super) column: String,
    pub(super) role: Role,
    pub(super) keys: Vec<f64>,
}

/// A Parquet column or an HDF5 dataset, which holds some dimensions of the actions.
pub(super) struct Part {
    pub(super) name: String,
    pub(super) width: usize,
    /// A name for each dimension, or none.
    pub(super) names: Vec<String>,
    /// Row after row.
    pub(super) values: Vec<f64>,
}

impl Table {
    /// Puts `parts` side by side.
    pub(super) fn join(mut parts: Vec<Part>, reading: &mut Reading<'_>) -> Result<Self> {
        // A codec that was fitted on the arms alone has no place for the base.
        if let Some(codec) = reading.codec
            && reading.source.columns.is_empty()
            && let [arms, base] = &parts[..]
            && base.name == BASE
            && arms.width == codec.dimensions()
        {
            reading.notes.add("left out, as the codec has no dimensions for it", BASE);
            parts.pop();
        }
        let rows = parts[0].rows();
        for part in &parts {
            ensure!(
                part.rows() == rows,
                "`{}` has {} steps, but `{}` has {rows}",
                part.name,
                part.rows(),
                parts[0].name
            );
        }
        let dimensions = parts.iter().map(|part| part.width).sum();
        reading.count(rows * dimensions)?;
        if parts.len() == 1 {
            // A codec then tells which column it was fitted on, where that is not the usual one.
            if parts[0].names.is_empty() && rows > 0 && !is_whole_action(&parts[0].name) {
                parts[0].names = joined_names(&parts);
            }
            let Part { names, values, .. } = parts.remove(0);
            return Ok(Self { dimensions, names, actions: values, ..Self::default() });
        }
        let mut actions = Vec::with_capacity(rows * dimensions);
        for row in 0..rows {
            for part in &parts {
                actions.extend_from_slice(&part.values[row * part.width..][..part.width]);
            }
        }
        let names = if rows == 0 { Vec::new() } else { joined_names(&parts) };
        Ok(Self { dimensions, names, actions, ..Self::default() })
    }

    pub(super) fn rows(&self) -> usize {
        self.actions.len().checked_div(self.dimensions).unwrap_or(0)
    }

    /// The file, with the episode if it is one of several there.
    pub(super) fn label(&self) -> String {
        match &self.spans[..] {
            [span] => format!("{}/{}", self.file, span.episode),
            _ => self.file.clone(),
        }
    }
}

/// Adds a row of `episode` after the others.
pub(super) fn add_row(spans: &mut Vec<Span>, episode: EpisodeId) {
    match spans.last_mut() {
        Some(last) if last.episode == episode => last.rows += 1,
        _ => spans.push(Span { episode, rows: 1 }),
    }
}

impl Order {
    /// The rows, once sorted, that have frames missing before them. Taking every second frame, or
    /// counting milliseconds, leaves none.
    pub(super) fn gaps(&self) -> Vec<usize> {
        if !self.role.counts_frames() || self.keys.len() < 2 {
            return Vec::new();
        }
        let rise = |row: usize| self.keys[row] - self.keys[row - 1];
        let mut rises: Vec<_> = (1..self.keys.len()).map(rise).collect();
        let middle = (rises.len() - 1) / 2;
        let usual = rises.select_nth_unstable_by(middle, f64::total_cmp).1.max(1.0);
        (1..self.keys.len()).filter(|&row| rise(row) > 1.5 * usual).collect()
    }
}

impl Part {
    fn rows(&self) -> usize {
        self.values.len().checked_div(self.width).unwrap_or(0)
    }
}

/// A dimension keeps its own name, unless the parts repeat names, as two arms may.
fn joined_names(parts: &[Part]) -> Vec<String> {
    let own: Vec<_> = parts.iter().flat_map(|part| &part.names).collect();
    let are_distinct = own.iter().collect::<HashSet<_>>().len() == own.len();
    let mut names = Vec::new();
    for part in parts {
        for place in 0..part.width {
            names.push(match part.names.get(place) {
                Some(name) if are_distinct => name.clone(),
                Some(name) => format!("{}.{name}", part.name),
                None if part.width == 1 => part.name.clone(),
                None => format!("{}[{place}]", part.name),
            });
        }
    }
    names
}
