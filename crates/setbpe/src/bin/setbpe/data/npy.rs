//! One episode, or several of one length.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use kindling_cli::npy::{Array, read_numbers};

use super::table::{Span, Table};
use super::{EpisodeId, Reading};

pub(super) fn read(path: &Path, reading: &mut Reading<'_>) -> Result<Table> {
    ensure!(reading.source.columns.is_empty(), "an npy file has no names for --columns to choose");
    let Array { shape, values } = read_numbers(path)?;
    reading.count(values.len())?;
    let ([rows, dimensions] | [_, rows, dimensions]) = shape[..] else {
        bail!("its shape is {shape:?}, not [steps, dims] or [episodes, steps, dims]");
    };
    let mut table = Table { dimensions, actions: values, ..Table::default() };
    if shape.len() == 3 && !table.actions.is_empty() {
        let ids = (0..shape[0] as i64).map(EpisodeId::Number);
        table.spans = ids.map(|episode| Span { episode, rows }).collect();
    }
    Ok(table)
}
