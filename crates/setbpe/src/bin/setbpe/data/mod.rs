//! Recorded actions, from the layouts that robot data comes in.
//!
//! [`files`] finds what to read. Each format's reader turns a file into [`table`]s, and
//! [`episodes`] gathers their rows. Whatever is left out or moved on the way goes into [`notes`].

mod columns;
mod csv;
mod episodes;
mod files;
mod hdf5;
mod id;
mod lerobot;
mod names;
mod notes;
mod npy;
mod parquet;
mod pieces;
mod table;

use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use kindling_cli::{progress_bar, read_text};
use setbpe::Codec;

use self::csv::DecimalMark;
use self::episodes::{Numbering, Recording};
use self::files::{Files, Format};
pub(crate) use self::id::EpisodeId;
use self::notes::Notes;
pub(crate) use self::notes::abridge;
pub(crate) use self::pieces::Pieces;
use self::table::Table;
use crate::input::{MAX_TEXT_MIB, read_file};

const MAX_VALUES: usize = 1 << 30;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// A LeRobot folder; a Parquet, HDF5, npy or CSV file; or a folder of such files
    data: PathBuf,
    /// The columns or HDF5 datasets that hold the actions; `name*` is all that start so
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    columns: Vec<String>,
    /// A CSV's decimal mark; the other one parts thousands [default: as the file shows]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// Cut episodes into whole chunks of this many steps, each starting from the step before it
    #[arg(long, value_name = "STEPS")]
    horizon: Option<NonZero<usize>>,
    /// Steps from one chunk to the next [default: the horizon]
    #[arg(long, value_name = "STEPS", requires = "horizon")]
    stride: Option<NonZero<usize>>,
    /// The state before each episode: `first` for its own first action, or a value for each dimension [default: zeros]
    #[arg(long, value_name = "first|V,V...", allow_hyphen_values = true)]
    start: Option<String>,
}

pub(crate) struct Data {
    pub(crate) dimensions: usize,
    /// Empty unless the data names its dimensions.
    pub(crate) names: Vec<String>,
    episodes: Vec<Recording>,
    start: Start,
}

/// The state before each episode.
enum Start {
    Zero,
    FirstAction,
    Given(Vec<f64>),
}

/// What the readers of one data set's files share.
struct Reading<'a> {
    source: &'a Source,
    codec: Option<&'a Codec>,
    notes: Notes,
    /// How many values the earlier tables hold.
    values: usize,
}

impl Reading<'_> {
    fn check_room(&self, values: usize) -> Result<()> {
        ensure!(
            self.values.saturating_add(values) <= MAX_VALUES,
            "the data is past the limit of 2^30 values"
        );
        Ok(())
    }

    fn count(&mut self, values: usize) -> Result<()> {
        self.check_room(values)?;
        self.values += values;
        Ok(())
    }

    fn codec_names(&self) -> &[String] {
        self.codec.map_or(&[], Codec::names)
    }
}

impl Source {
    /// The files that [`Self::read`] takes.
    pub(crate) fn files(&self) -> Result<Files> {
        Files::find(&self.data).with_context(|| self.data.display().to_string())
    }

    /// The data, with its dimensions in the order of `codec` if there is one.
    pub(crate) fn read(&self, files: &Files, codec: Option<&Codec>) -> Result<Data> {
        let mut reading = Reading { source: self, codec, notes: Notes::default(), values: 0 };
        let data = self.read_with(files, &mut reading);
        // They may explain a failure too.
        reading.notes.print();
        data
    }

    fn read_with(&self, files: &Files, reading: &mut Reading<'_>) -> Result<Data> {
        let start = self.start()?;
        let metadata = files.lerobot.as_ref().map(|set| lerobot::Metadata::read(set, reading));
        let metadata = metadata.transpose()?;
        let tables = read_tables(files, metadata.as_ref(), reading)?;
        let name = self.data.display();
        let first = tables.first().with_context(|| format!("{name} has no steps"))?;
        let dimensions = first.dimensions;
        let names = tables.iter().map(|table| &table.names).find(|names| !names.is_empty());
        let names = names.cloned().unwrap_or_default();

        let numbering = if metadata.is_some() { Numbering::DataSet } else { Numbering::Unknown };
        let episodes = episodes::gather(tables, numbering, &mut reading.notes)
            .with_context(|| name.to_string())?;
        if let Some(metadata) = &metadata {
            metadata.compare(&episodes, &mut reading.notes);
        }
        Ok(Data { dimensions, names, episodes, start })
    }

    fn start(&self) -> Result<Start> {
        match self.start.as_deref() {
            None => Ok(Start::Zero),
            Some("first") => Ok(Start::FirstAction),
            Some(values) => {
                let values: Result<_, _> = values.split(',').map(str::parse).collect();
                let cure = "--start takes `first`, or numbers with commas between";
                values.map(Start::Given).context(cure)
            }
        }
    }
}

/// The tables that have steps, all with their dimensions in one order.
fn read_tables(
    files: &Files,
    metadata: Option<&lerobot::Metadata>,
    reading: &mut Reading<'_>,
) -> Result<Vec<Table>> {
    for name in &files.left_out {
        reading.notes.add("files that are not read", name);
    }
    let mut tables = Vec::new();
    let mut shape = names::Shape::of(reading.codec);
    for file in progress_bar("files", files.data.len()).wrap_iter(files.data.iter()) {
        read_file(&file.path, |path| {
            let found = match files.format {
                Format::Csv => vec![csv::read(&read_text(path, MAX_TEXT_MIB)?, reading)?],
                Format::Hdf5 => hdf5::read(path, reading)?,
                Format::Npy => vec![npy::read(path, reading)?],
                Format::Parquet => vec![parquet::read(path, metadata, reading)?],
            };
            for mut table in found {
                table.file = file.name.clone();
                if table.actions.is_empty() {
                    reading.notes.add("left out, for having no steps", table.label());
                    continue;
                }
                shape.impose(&mut table, &mut reading.notes)?;
                tables.push(table);
            }
            Ok(())
        })?;
    }
    Ok(tables)
}
