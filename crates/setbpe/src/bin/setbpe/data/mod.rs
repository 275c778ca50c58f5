//! Recorded actions, from the layouts that robot data comes in.

mod csv;
mod hdf5;
mod lerobot;
mod npy;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use kindling_cli::npy::read_floats;
use kindling_cli::read_text;
use setbpe::{Codec, Episode};

/// For actions or tokens.
pub(crate) const MAX_TEXT_MIB: u64 = 4096;
const MAX_VALUES: usize = 1 << 30;

#[derive(clap::Args)]
pub(crate) struct Source {
    /// A LeRobot folder, ALOHA or LIBERO HDF5 (a file or a folder of them), an npy file or a CSV
    pub(crate) data: PathBuf,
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

#[derive(Default)]
pub(crate) struct Data {
    pub(crate) dimensions: usize,
    /// Empty unless the file names its columns.
    pub(crate) names: Vec<String>,
    episodes: Vec<Vec<f64>>,
    values: usize,
    /// The episodes that rows have named, and the last of them.
    named: HashSet<String>,
    last_named: Option<String>,
    start: Option<Vec<f64>>,
}

/// An episode or a chunk of one, and where in the data it begins.
pub(crate) struct Pieces<'a> {
    pub(crate) episodes: Vec<Episode<'a>>,
    /// The episode and its step.
    pub(crate) origins: Vec<(usize, usize)>,
}

impl Pieces<'_> {
    /// Makes an error about a chunk one about the data.
    pub(crate) fn locate(&self, mut error: setbpe::Error) -> setbpe::Error {
        if let setbpe::Error::NotFinite { episode, step, .. }
        | setbpe::Error::TooLarge { episode, step, .. } = &mut error
            && let Some(&(origin, first_step)) = self.origins.get(*episode)
        {
            (*episode, *step) = (origin, first_step + *step);
        }
        error
    }
}

impl Data {
    fn is_empty(&self) -> bool {
        self.values == 0
    }

    fn check_room(&self, values: usize) -> Result<()> {
        ensure!(values <= MAX_VALUES - self.values, "the data is past the limit of 2^30 values");
        Ok(())
    }

    fn add_episode(&mut self, actions: &[f64], dimensions: usize) -> Result<()> {
        self.expect(dimensions)?;
        self.check_room(actions.len())?;
        self.values += actions.len();
        self.episodes.push(actions.into());
        Ok(())
    }

    fn add_step(&mut self, episode: &str, action: &[f64]) -> Result<()> {
        self.expect(action.len())?;
        self.check_room(action.len())?;
        if let Some(last) =
            self.episodes.last_mut().filter(|_| self.last_named.as_deref() == Some(episode))
        {
            last.extend_from_slice(action);
            self.values += action.len();
            return Ok(());
        }
        ensure!(
            self.named.insert(episode.into()),
            "it returns to episode {episode:?}; sort the rows by episode"
        );
        self.last_named = Some(episode.into());
        self.add_episode(action, action.len())
    }

    /// Puts the columns in the order that `expected` names them in.
    fn order_as(&mut self, expected: &[String]) -> Result<()> {
        let place = |(column, name): (usize, &String)| {
            let mut columns =
                [column].into_iter().chain(0..self.names.len()).filter(|&at| at < self.names.len());
            columns.clone().find(|&at| self.names[at] == *name).or_else(|| {
                columns.find(|&at| csv::bare_name(&self.names[at]) == csv::bare_name(name))
            })
        };
        let places: Vec<_> = expected.iter().enumerate().map(place).collect();
        if places
            .iter()
            .enumerate()
            .all(|(column, place)| place.is_none_or(|place| place == column))
        {
            if !self.names.is_empty() && places.contains(&None) {
                eprintln!(
                    "columns {:?} are taken in order, as the codec's {expected:?}",
                    self.names
                );
            }
            return Ok(());
        }
        let order: Vec<_> = places.into_iter().flatten().collect();
        ensure!(
            order.iter().collect::<HashSet<_>>().len() == self.dimensions,
            "its columns are {:?}, but the codec's are {expected:?}",
            self.names
        );
        for step in
            self.episodes.iter_mut().flat_map(|episode| episode.chunks_exact_mut(order.len()))
        {
            let ordered: Vec<_> = order.iter().map(|&column| step[column]).collect();
            step.copy_from_slice(&ordered);
        }
        Ok(())
    }

    fn expect(&mut self, dimensions: usize) -> Result<()> {
        ensure!(dimensions > 0, "an action has no dimensions");
        ensure!(
            self.episodes.is_empty() || dimensions == self.dimensions,
            "an action has {dimensions} dimensions, but earlier ones have {}",
            self.dimensions
        );
        self.dimensions = dimensions;
        Ok(())
    }
}

impl Source {
    /// The data, which must suit `codec` if there is one.
    pub(crate) fn read(&self, codec: Option<&Codec>) -> Result<Data> {
        let (mut data, name) = (Data::default(), self.data.display());
        read_into(&mut data, &self.data).with_context(|| name.to_string())?;
        ensure!(!data.is_empty(), "{name} has no steps");
        let expected = codec.map_or(data.dimensions, Codec::dimensions);
        ensure!(
            data.dimensions == expected,
            "{name} has {} dimensions, but the codec has {expected}",
            data.dimensions
        );
        data.order_as(codec.map_or(&[], Codec::names)).with_context(|| name.to_string())?;
        let values = self
            .start
            .as_deref()
            .filter(|&start| start != "first")
            .map(|start| start.split(',').map(str::parse).collect());
        data.start =
            values.transpose().context("--start takes `first`, or numbers with commas between")?;
        Ok(data)
    }

    pub(crate) fn pieces<'a>(&self, data: &'a Data) -> Result<Pieces<'a>> {
        let (mut pieces, mut left_over) = (Pieces { episodes: Vec::new(), origins: Vec::new() }, 0);
        for (index, actions) in data.episodes.iter().enumerate() {
            let start = data
                .start
                .as_deref()
                .or(actions.get(..data.dimensions).filter(|_| self.start.is_some()));
            let (steps, mut covered) = (actions.len() / data.dimensions, 0);
            let horizon = self.horizon.map_or(steps, NonZero::get);
            let stride = self.stride.map_or(horizon, NonZero::get);
            for (number, chunk) in
                (Episode { actions, start }).chunks(data.dimensions, horizon, stride).enumerate()
            {
                pieces.episodes.push(chunk);
                pieces.origins.push((index, number * stride));
                covered = number * stride + horizon;
            }
            left_over += steps - covered;
        }
        ensure!(!pieces.episodes.is_empty(), "no episode has as many steps as --horizon");
        if left_over > 0 {
            eprintln!("{left_over} steps at the ends of episodes fill no chunk, and are left out");
        }
        Ok(pieces)
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_into(data: &mut Data, path: &Path) -> Result<()> {
    if !path.metadata()?.is_dir() {
        return match extension(path).as_str() {
            "npy" => npy::add(data, read_floats(path)?),
            "csv" | "tsv" | "txt" => csv::read(data, &read_text(path, MAX_TEXT_MIB)?),
            "h5" | "hdf5" => hdf5::read(data, path),
            "parquet" => lerobot::read(data, &[path.into()]),
            _ => bail!("it is not .npy, .csv, .hdf5 or .parquet"),
        };
    }
    if path.join("data").is_dir() && path.join("meta").is_dir() {
        let chunks = entries(&path.join("data"))?.into_iter().filter(|chunk| chunk.is_dir());
        let files = chunks.map(|chunk| entries(&chunk)).collect::<Result<Vec<_>>>()?.concat();
        return lerobot::read(
            data,
            &files.into_iter().filter(|file| extension(file) == "parquet").collect::<Vec<_>>(),
        );
    }
    let files: Vec<_> = entries(path)?
        .into_iter()
        .filter(|file| ["h5", "hdf5"].contains(&extension(file).as_str()))
        .collect();
    ensure!(!files.is_empty(), "it has neither LeRobot's `data` and `meta` folders nor HDF5 files");
    files
        .iter()
        .try_for_each(|file| hdf5::read(data, file).with_context(|| file.display().to_string()))
}

/// What a folder holds, less hidden files, with `episode_9` before `episode_10`.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}
