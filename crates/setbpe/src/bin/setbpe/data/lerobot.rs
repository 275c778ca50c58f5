//! What a LeRobot data set's `meta` folder says about its data.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use kindling_cli::read_text;
use serde::Deserialize;
use serde::de::{IgnoredAny, MapAccess, Visitor};

use super::episodes::Recording;
use super::files::LeRobot;
use super::notes::Notes;
use super::{EpisodeId, Reading, parquet};
use crate::input::read_file;

const MAX_METADATA_MIB: u64 = 1024;

pub(super) struct Metadata {
    info: Info,
    /// Each episode's steps.
    lengths: BTreeMap<EpisodeId, usize>,
    is_whole: bool,
}

#[derive(Default, Deserialize)]
struct Info {
    total_episodes: Option<usize>,
    total_frames: Option<usize>,
    features: Option<HashMap<String, Feature>>,
}

#[derive(Deserialize)]
struct Feature {
    names: Option<Names>,
    /// Of any type, as an odd shape is no reason to refuse the names.
    shape: Option<serde_json::Value>,
}

/// Such as `["x", "y"]`, `[["x", "y"]]`, `{"motors": ["x", "y"]}` or `{"x": 0, "y": 1}`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Names {
    One(String),
    Place(usize),
    List(Vec<Names>),
    Groups(#[serde(deserialize_with = "in_file_order")] Vec<(String, Names)>),
    Other(IgnoredAny),
}

#[derive(Deserialize)]
struct Listed {
    episode_index: EpisodeId,
    length: usize,
}

impl Metadata {
    pub(super) fn read(files: &LeRobot, reading: &mut Reading<'_>) -> Result<Self> {
        let mut metadata =
            Self { info: Info::default(), lengths: BTreeMap::new(), is_whole: files.is_whole };
        // Of all this, only the names decide what is encoded. The rest serves as a check.
        let needs_names = reading.codec.is_none_or(|codec| !codec.names().is_empty());
        let mut skip = |error: anyhow::Error| {
            reading.notes.add("metadata that is not used", format_args!("{error:#}"));
        };
        if let Some(path) = &files.info {
            match read_file(path, read_info) {
                Ok(info) => metadata.info = info,
                Err(error) if needs_names => return Err(error),
                Err(error) => skip(error),
            }
        }
        let lists = files.episodes.iter().map(|path| read_file(path, read_lengths));
        match lists.collect::<Result<Vec<_>>>() {
            Ok(lists) => metadata.lengths.extend(lists.into_iter().flatten()),
            Err(error) => skip(error),
        }
        Ok(metadata)
    }

    fn feature(&self, column: &str) -> Option<&Feature> {
        self.info.features.as_ref()?.get(column)
    }

    /// The shape of each of a column's rows.
    pub(super) fn shape(&self, column: &str) -> Option<Vec<usize>> {
        Vec::deserialize(self.feature(column)?.shape.as_ref()?).ok()
    }

    /// The names of a column's `width` dimensions, or none.
    pub(super) fn names(&self, column: &str, width: usize, notes: &mut Notes) -> Vec<String> {
        let names = self.feature(column).and_then(|feature| feature.names.as_ref());
        let names = names.map(Names::flatten).unwrap_or_default();
        if names.len() == width {
            return names;
        }
        // A single name is that of the axis, as in `["actions"]`.
        if names.len() > 1 && width > 0 {
            let counts = format!("`{column}` has {width} dimensions and {} names", names.len());
            notes.add("the names in meta/info.json do not fit, and are not used", counts);
        }
        Vec::new()
    }

    /// Notes where the data is not what the metadata lists. LeRobot itself downloads single
    /// episodes with the metadata of all, so that is no error.
    pub(super) fn compare(&self, episodes: &[Recording], notes: &mut Notes) {
        if !self.is_whole {
            return;
        }
        if self.lengths.is_empty() {
            return self.compare_totals(episodes, notes);
        }
        for Recording { id, steps, .. } in episodes {
            match self.lengths.get(id) {
                None => notes.add("episodes that are read, though `meta` does not list them", id),
                Some(length) if length != steps => notes.add(
                    "episodes that have not the length that `meta` lists",
                    format_args!("{id} ({steps} steps for {length})"),
                ),
                Some(_) => {}
            }
        }
        let present: HashSet<_> = episodes.iter().map(|episode| &episode.id).collect();
        for id in self.lengths.keys().filter(|id| !present.contains(id)) {
            notes.add("episodes that `meta` lists, but are missing from `data`", id);
        }
    }

    fn compare_totals(&self, episodes: &[Recording], notes: &mut Notes) {
        let frames = episodes.iter().map(|episode| episode.steps).sum();
        for (things, found, total) in [
            ("episodes", episodes.len(), self.info.total_episodes),
            ("frames", frames, self.info.total_frames),
        ] {
            if let Some(total) = total.filter(|&total| total != found) {
                let topic = "files are missing, or meta/info.json is out of date";
                notes.add(topic, format_args!("{found} {things} for its {total}"));
            }
        }
    }
}

fn read_info(path: &Path) -> Result<Info> {
    let text = read_text(path, MAX_METADATA_MIB)?;
    serde_json::from_str(&text).context("it is not LeRobot's description of a data set")
}

/// v2 lists episodes as JSON lines, and v3 in Parquet.
fn read_lengths(path: &Path) -> Result<Vec<(EpisodeId, usize)>> {
    if !path.ends_with("episodes.jsonl") {
        return parquet::read_lengths(path);
    }
    let text = read_text(path, MAX_METADATA_MIB)?;
    let mut lengths = Vec::new();
    for listed in serde_json::Deserializer::from_str(&text).into_iter() {
        let Listed { episode_index, length } = listed.context("it is not a list of episodes")?;
        lengths.push((episode_index, length));
    }
    Ok(lengths)
}

impl Names {
    fn flatten(&self) -> Vec<String> {
        match self {
            Self::One(name) => vec![name.clone()],
            Self::List(list) => list.iter().flat_map(Self::flatten).collect(),
            Self::Groups(groups) => flatten_groups(groups),
            Self::Place(_) | Self::Other(_) => Vec::new(),
        }
    }
}

fn flatten_groups(groups: &[(String, Names)]) -> Vec<String> {
    let mut placed = BTreeMap::new();
    let mut plain = Vec::new();
    let mut qualified = Vec::new();
    for (key, names) in groups {
        if let Names::Place(place) = names {
            placed.insert(place, key.clone());
        }
        for name in names.flatten() {
            qualified.push(format!("{key}.{name}"));
            plain.push(name);
        }
    }
    if placed.len() == groups.len() {
        return placed.into_values().collect();
    }
    // Two arms may have the same joints.
    let are_distinct = plain.iter().collect::<HashSet<_>>().len() == plain.len();
    if are_distinct || groups.len() == 1 { plain } else { qualified }
}

/// serde_json's own maps sort their keys, which would put the names out of step with the values.
fn in_file_order<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(String, Names)>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(String, Names)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("groups of names")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    deserializer.deserialize_map(Entries)
}
