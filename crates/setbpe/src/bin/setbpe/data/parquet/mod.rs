//! A row for each step. LeRobot v2 has one episode in a file, and v3 has many.

mod cell;
mod column;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use parquet::file::reader::SerializedFileReader;

use self::column::Column;
use super::lerobot::Metadata;
use super::table::{self, Order, Part, Table};
use super::{EpisodeId, Reading, columns};

pub(super) fn read(
    path: &Path,
    metadata: Option<&Metadata>,
    reading: &mut Reading<'_>,
) -> Result<Table> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let all = Column::all(&file);
    let names: Vec<_> = all.iter().map(|column| column.name.as_str()).collect();
    let actions = columns::actions(&names, |place| all[place].holds_numbers(), reading)?;

    let mut parts = Vec::new();
    let mut values = 0usize;
    for column in actions.iter().map(|&place| &all[place]) {
        ensure!(column.holds_numbers(), "`{}` holds {}, not numbers", column.name, column.kind());
        values = values.saturating_add(column.stated_len());
        reading.check_room(values)?;
        let (values, width) = column.read_lists(cell::number)?;
        let names = metadata.map(|meta| meta.names(&column.name, width, &mut reading.notes));
        parts.push(Part {
            name: column.name.clone(),
            width,
            names: names.unwrap_or_default(),
            values,
        });
    }
    let mut table = Table::join(parts, reading)?;

    let others = || names.iter().copied().enumerate().filter(|(place, _)| !actions.contains(place));
    if let Some(place) = columns::episode_column(others()) {
        for episode in all[place].read_each(table.rows(), cell::episode)? {
            table::add_row(&mut table.spans, episode);
        }
    }
    let sortable = others().filter(|&(place, _)| all[place].is_sortable());
    if let Some((role, place)) = columns::order_column(sortable) {
        let keys = all[place].read_each(table.rows(), cell::finite_number);
        // Rows need no clock, so one that is missing in places is merely of no use.
        if keys.is_ok() || role.counts_frames() {
            table.order = Some(Order { column: names[place].into(), role, keys: keys? });
        }
    }
    Ok(table)
}

/// Each episode's id and steps, from LeRobot v3's list of them.
pub(super) fn read_lengths(path: &Path) -> Result<Vec<(EpisodeId, usize)>> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let all = Column::all(&file);
    let named = |name: &str| {
        let column = all.iter().find(|column| column.name == name);
        column.with_context(|| format!("it has no column `{name}`"))
    };
    let episodes = named("episode_index")?;
    let rows = episodes.stated_len();
    let lengths = named("length")?.read_each(rows, |length| Ok(cell::number(length)? as usize))?;
    Ok(episodes.read_each(rows, cell::episode)?.into_iter().zip(lengths).collect())
}
