//! Recorded actions, from the layouts that robot data comes in.

mod csv;
mod hdf5;
mod lerobot;
pub(crate) mod npy;

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use setbpe::{Codec, Episode};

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
}

#[derive(Default)]
pub(crate) struct Data {
    pub(crate) dimensions: usize,
    episodes: Vec<Vec<f64>>,
}

impl Data {
    /// Adds steps to the last episode, or as a new one.
    fn add(&mut self, actions: &[f64], dimensions: usize, is_new: bool) -> Result<()> {
        ensure!(dimensions > 0, "an action has no dimensions");
        ensure!(
            self.episodes.is_empty() || dimensions == self.dimensions,
            "an action has {dimensions} dimensions, but earlier ones have {}",
            self.dimensions
        );
        self.dimensions = dimensions;
        match self.episodes.last_mut().filter(|_| !is_new) {
            Some(last) => last.extend_from_slice(actions),
            None => self.episodes.push(actions.into()),
        }
        Ok(())
    }
}

impl Source {
    /// The data, which must suit `codec` if there is one.
    pub(crate) fn read(&self, codec: Option<&Codec>) -> Result<Data> {
        let (mut data, name) = (Data::default(), self.data.display());
        read_into(&mut data, &self.data).with_context(|| name.to_string())?;
        ensure!(data.episodes.iter().any(|episode| !episode.is_empty()), "{name} has no steps");
        let expected = codec.map_or(data.dimensions, Codec::dimensions);
        ensure!(
            data.dimensions == expected,
            "{name} has {} dimensions, but the codec has {expected}",
            data.dimensions
        );
        // Here, where the numbers are those of the file and not of its chunks.
        for (episode, actions) in data.episodes.iter().enumerate() {
            if let Some(at) = actions.iter().position(|value| !value.is_finite()) {
                bail!(setbpe::Error::NotFinite {
                    episode,
                    step: at / data.dimensions,
                    dimension: at % data.dimensions
                });
            }
        }
        Ok(data)
    }

    pub(crate) fn episodes<'a>(&self, data: &'a Data) -> Result<Vec<Episode<'a>>> {
        let whole = data.episodes.iter().map(Episode::from);
        let Some(horizon) = self.horizon else { return Ok(whole.collect()) };
        let stride = self.stride.unwrap_or(horizon).get();
        let chunks: Vec<_> = whole
            .flat_map(|episode| episode.chunks(data.dimensions, horizon.get(), stride))
            .collect();
        ensure!(!chunks.is_empty(), "no episode has the {horizon} steps of --horizon");
        Ok(chunks)
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn read_into(data: &mut Data, path: &Path) -> Result<()> {
    if !path.metadata()?.is_dir() {
        return match extension(path).as_str() {
            "npy" => npy::read_episodes(data, path),
            "csv" | "tsv" | "txt" => csv::read(data, &read_text(path)?),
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

/// A UTF-8 file, less the byte-order mark that some programs start one with.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').into())
}
