//! Which files a data set is made of.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::columns::mentions_action;

/// Deeper than any layout, and an end to links that lead in a circle.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Csv,
    Hdf5,
    Npy,
    Parquet,
}

pub(crate) struct Files {
    pub(super) format: Format,
    /// In natural order, with `episode_9` before `episode_10`.
    pub(super) data: Vec<DataFile>,
    /// The names of the other things in the folder.
    pub(super) left_out: Vec<String>,
    pub(super) lerobot: Option<LeRobot>,
}

pub(super) struct DataFile {
    pub(super) path: PathBuf,
    /// Its path within the folder, with slashes on every system.
    pub(super) name: String,
}

/// The LeRobot data set that the files are of.
pub(super) struct LeRobot {
    pub(super) info: Option<PathBuf>,
    /// The files that list its episodes.
    pub(super) episodes: Vec<PathBuf>,
    /// Whether all of it was asked for, and not a file or folder within it.
    pub(super) is_whole: bool,
}

impl Files {
    pub(super) fn find(path: &Path) -> Result<Self> {
        let mut files = if !path.metadata()?.is_dir() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into();
            let format = format_of(path).context("it is not .npy, .csv, .hdf5 or .parquet")?;
            let data = vec![DataFile { path: path.into(), name }];
            Self { format, data, left_out: Vec::new(), lerobot: None }
        } else if is_lerobot(path) {
            return Self::of_lerobot(path);
        } else {
            Self::of_folder(path)?
        };
        if files.format == Format::Parquet {
            files.lerobot = enclosing_lerobot(path)?;
        }
        Ok(files)
    }

    /// Every file that is read.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let metadata = self.lerobot.iter().flat_map(|set| set.info.iter().chain(&set.episodes));
        self.data.iter().map(|file| &file.path).chain(metadata)
    }

    fn of_lerobot(root: &Path) -> Result<Self> {
        let (data, others) = parquet_under(&root.join("data"))?;
        ensure!(!data.is_empty(), "its `data` folder has no Parquet files");
        let mut episodes = vec![root.join("meta/episodes.jsonl")];
        episodes.retain(|list| list.exists());
        let lists = root.join("meta/episodes");
        if lists.is_dir() {
            episodes = parquet_under(&lists)?.0.into_iter().map(|file| file.path).collect();
        }
        let lerobot = LeRobot { info: info_of(root), episodes, is_whole: true };
        let left_out = others.into_iter().map(|file| file.name).collect();
        Ok(Self { format: Format::Parquet, data, left_out, lerobot: Some(lerobot) })
    }

    /// The data files in `folder`, or if it has none, those in the folders under it.
    fn of_folder(folder: &Path) -> Result<Self> {
        let mut found = entries(folder, "")?;
        if !found.iter().any(|file| is_data(&file.path)) {
            if let Some(set) = found.iter().find(|entry| is_lerobot(&entry.path)) {
                bail!("it holds whole data sets; give one of them, such as {}", set.path.display());
            }
            found = files_under(folder, "", MAX_DEPTH)?;
        }
        // A `.txt` beside other data is likelier to be a description of it.
        let has_data = found.iter().any(|file| is_data(&file.path));
        let (mut data, mut others): (Vec<_>, Vec<_>) = found.into_iter().partition(|file| {
            if has_data { is_data(&file.path) } else { format_of(&file.path).is_some() }
        });
        let is_hdf5 = |file: &DataFile| format_of(&file.path) == Some(Format::Hdf5);
        let is_named_actions = |file: &DataFile| mentions_action(&file.name);
        // HDF5 files say for themselves what in them is an action. Of others, only a name can.
        if data.iter().any(is_hdf5) {
            others.extend(data.extract_if(.., |file| !is_hdf5(file)));
        } else if data.iter().any(is_named_actions) {
            others.extend(data.extract_if(.., |file| !is_named_actions(file)));
        }

        let format = data.first().and_then(|file| format_of(&file.path));
        let format = format.context("it has no Parquet, HDF5, npy or CSV files")?;
        if let Some(other) = data.iter().find(|file| format_of(&file.path) != Some(format)) {
            bail!("it mixes formats, in {} and {}; keep one in a folder", data[0].name, other.name);
        }
        let left_out = others.into_iter().map(|file| file.name).collect();
        Ok(Self { format, data, left_out, lerobot: None })
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn format_of(path: &Path) -> Option<Format> {
    match extension(path).as_str() {
        "csv" | "tsv" | "txt" => Some(Format::Csv),
        "h5" | "hdf5" => Some(Format::Hdf5),
        "npy" => Some(Format::Npy),
        "parquet" => Some(Format::Parquet),
        _ => None,
    }
}

fn is_data(path: &Path) -> bool {
    format_of(path).is_some() && extension(path) != "txt" && !path.is_dir()
}

fn is_lerobot(folder: &Path) -> bool {
    folder.join("data").is_dir() && folder.join("meta").is_dir()
}

fn info_of(root: &Path) -> Option<PathBuf> {
    Some(root.join("meta/info.json")).filter(|info| info.symlink_metadata().is_ok())
}

/// The data set whose `data` folder is, or holds, `path`.
fn enclosing_lerobot(path: &Path) -> Result<Option<LeRobot>> {
    let path = std::path::absolute(path)?;
    // A file is in `data/chunk-N`.
    let data = path.ancestors().take(3).find(|folder| folder.ends_with("data"));
    let root = data.and_then(Path::parent).filter(|root| is_lerobot(root));
    Ok(root.map(|root| LeRobot { info: info_of(root), episodes: Vec::new(), is_whole: false }))
}

/// The Parquet files, and the others.
fn parquet_under(folder: &Path) -> Result<(Vec<DataFile>, Vec<DataFile>)> {
    let files = files_under(folder, "", MAX_DEPTH)?.into_iter();
    Ok(files.partition(|file| format_of(&file.path) == Some(Format::Parquet)))
}

fn files_under(folder: &Path, prefix: &str, depth: usize) -> Result<Vec<DataFile>> {
    ensure!(depth > 0, "{prefix} is past the limit of {MAX_DEPTH} folders deep");
    let mut files = Vec::new();
    for entry in entries(folder, prefix)? {
        if entry.path.is_dir() {
            files.extend(files_under(&entry.path, &format!("{}/", entry.name), depth - 1)?);
        } else {
            files.push(entry);
        }
    }
    Ok(files)
}

/// What a folder holds, less hidden files, in natural order. Their names start with `prefix`.
fn entries(folder: &Path, prefix: &str) -> Result<Vec<DataFile>> {
    let mut entries = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot list {}", folder.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') {
            entries.push(DataFile { path: entry.path(), name: format!("{prefix}{name}") });
        }
    }
    entries.sort_by(|a, b| alphanumeric_sort::compare_str(&a.name, &b.name));
    Ok(entries)
}
