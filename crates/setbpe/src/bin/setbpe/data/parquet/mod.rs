//! A row for each step. LeRobot v2 has one episode in a file, and v3 has many.

mod cell;
mod column;
mod tensor;

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use parquet::file::reader::SerializedFileReader;

use self::column::Column;
use super::columns::{CANNOT_ORDER, Role};
use super::lerobot::Metadata;
use super::table::{self, Order, Part, Table, WHOLE_CHUNKS};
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
        if let Some(shape) = column.tensor_shape().or_else(|| metadata?.shape(&column.name)) {
            let name = &column.name;
            ensure!(!is_chunk(&shape, width), "`{name}` has rows of {shape:?}, so {WHOLE_CHUNKS}");
        }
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
    table.order = read_order(&all, others().collect(), table.rows(), reading)?;
    Ok(table)
}

/// Whether a row of `width` values is several steps, flattened from `shape`.
fn is_chunk(shape: &[usize], width: usize) -> bool {
    let values = shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len));
    values == Some(width) && shape.last().is_some_and(|&dimensions| dimensions < width)
}

/// The best of `candidates`, each a place and a name, that says when every row happened.
fn read_order(
    all: &[Column<'_>],
    mut candidates: Vec<(usize, &str)>,
    rows: usize,
    reading: &mut Reading<'_>,
) -> Result<Option<Order>> {
    while let Some((role, place)) = columns::order_column(candidates.iter().copied()) {
        let column = &all[place];
        // A `frame` of bytes is a picture, but a `frame_index` is a number however it is stored.
        if column.is_sortable() || role == Role::Frame {
            let keys = column.read_each(rows, cell::finite_number);
            // Rows need no clock, so one that is missing in places is merely of no use.
            if keys.is_ok() || role.counts_frames() {
                return Ok(Some(Order { column: column.name.clone(), role, keys: keys? }));
            }
        }
        reading.notes.add(CANNOT_ORDER, format_args!("{:?}", column.name));
        candidates.retain(|&(other, _)| other != place);
    }
    Ok(None)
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
