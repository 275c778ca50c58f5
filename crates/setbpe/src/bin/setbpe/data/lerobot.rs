//! LeRobot's Parquet files: one episode each in v2, and many in v3. Both number them in a column.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use kindling_cli::progress_bar;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;

use super::Data;

pub(super) fn read(data: &mut Data, files: &[PathBuf]) -> Result<()> {
    let bar = progress_bar("files", files.len());
    bar.wrap_iter(files.iter())
        .try_for_each(|file| read_file(data, file).with_context(|| file.display().to_string()))
}

fn read_file(data: &mut Data, path: &Path) -> Result<()> {
    let reader = SerializedFileReader::new(File::open(path)?)?;
    let schema = reader.metadata().file_metadata().schema();
    let column =
        |name: &str| schema.get_fields().iter().find(|field| field.name() == name).cloned();
    let actions = column("action")
        .or_else(|| column("actions"))
        .context("it has no column `action` or `actions`")?;
    let chunks = reader.metadata().row_groups().iter().flat_map(|group| group.columns());
    let ours = chunks.filter(|chunk| chunk.column_path().parts()[0] == actions.name());
    data.check_room(
        ours.fold(0, |sum: usize, chunk| sum.saturating_add(chunk.num_values() as usize)),
    )?;
    // The other columns may hold images.
    let wanted = [actions].into_iter().chain(column("episode_index")).collect();
    let projection = Type::group_type_builder(schema.name()).with_fields(wanted).build()?;

    for (number, row) in reader.get_row_iter(Some(projection))?.enumerate() {
        let mut fields = row?.into_columns().into_iter().map(|(_, field)| field);
        let value = |field: &Field| match *field {
            Field::Float(value) => Ok(value.into()),
            Field::Double(value) => Ok(value),
            _ => bail!("row {number}'s action holds {field}, not floats"),
        };
        let values = match fields.next().unwrap_or(Field::Null) {
            Field::ListInternal(list) => {
                list.elements().iter().map(value).collect::<Result<Vec<f64>>>()?
            }
            single => vec![value(&single)?],
        };
        let episode =
            fields.next().map_or_else(|| path.display().to_string(), |index| index.to_string());
        data.add_step(&episode, &values).with_context(|| format!("row {number}"))?;
    }
    Ok(())
}
