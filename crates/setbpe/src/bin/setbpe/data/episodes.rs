//! From the rows of tables to episodes, each with its id and its steps in order.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::EpisodeId;
use super::columns::{self, Role};
use super::notes::Notes;
use super::table::{Order, Span, Table};

pub(super) struct Recording {
    pub(super) id: EpisodeId,
    pub(super) steps: usize,
    pub(super) actions: Vec<f64>,
    /// The steps that have frames missing before them.
    pub(super) gaps: Vec<usize>,
}

/// Whether episode 0 of one file is episode 0 of another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Numbering {
    /// It is, and the episodes' order is that of their ids.
    DataSet,
    /// It is only if the one's frames go on from the other's.
    Unknown,
}

/// An episode while its rows are being gathered.
struct Rows {
    id: EpisodeId,
    actions: Vec<f64>,
    order: Option<Order>,
    /// Whether its file says which episode it is. If not, it may be several, end to end.
    is_stated: bool,
    /// Whether other episodes' rows came between its own.
    is_scattered: bool,
}

/// `tables` have steps, and the same dimensions.
pub(super) fn gather(
    mut tables: Vec<Table>,
    numbering: Numbering,
    notes: &mut Notes,
) -> Result<Vec<Recording>> {
    let dimensions = tables[0].dimensions;
    for table in tables.iter_mut().filter(|table| table.spans.is_empty()) {
        if let Some(episode) = partition(&table.file) {
            table.spans.push(Span { episode, rows: table.rows() });
        }
    }
    let is_stated: Vec<_> = tables.iter().map(|table| !table.spans.is_empty()).collect();
    name_episodes(&mut tables, &is_stated, numbering);

    let mut gathered = Gathered::default();
    for (table, is_stated) in tables.into_iter().zip(is_stated) {
        gathered.add(table, is_stated);
    }
    let mut episodes = gathered.episodes;
    let has_no_order_of_its_own =
        numbering == Numbering::DataSet || episodes.iter().any(Rows::is_shuffled);
    if has_no_order_of_its_own && !episodes.is_sorted_by_key(|rows| &rows.id) {
        episodes.sort_by(|a, b| a.id.cmp(&b.id));
        for rows in &episodes {
            notes.add("episodes are put in the order of their ids", &rows.id);
        }
    }
    let finish = |rows: Rows| {
        let id = rows.id.clone();
        rows.into_recording(dimensions, notes).with_context(|| format!("episode {id}"))
    };
    episodes.into_iter().map(finish).collect()
}

/// The episode of a file in a folder such as `episode_index=7`, which stands for that column.
fn partition(file: &str) -> Option<EpisodeId> {
    let (folders, _) = file.rsplit_once('/')?;
    let mut pairs = folders.split('/').filter_map(|folder| folder.split_once('='));
    let (_, id) = pairs.find(|(column, _)| columns::role(column) == Some(Role::Episode))?;
    Some(EpisodeId::from_text(id))
}

/// Gives every table spans, whose ids are equal only where they are of one episode.
fn name_episodes(tables: &mut [Table], is_stated: &[bool], numbering: Numbering) {
    let is_one_file = tables.iter().all(|table| table.file == tables[0].file);
    for table in tables.iter_mut().filter(|table| table.spans.is_empty()) {
        let unnumbered =
            if is_one_file { EpisodeId::Number(0) } else { EpisodeId::Name(table.file.clone()) };
        let stem = Path::new(&table.file).with_extension("");
        let number = stem.to_string_lossy().rsplit('/').find_map(EpisodeId::numbered);
        table.spans = vec![Span { episode: number.unwrap_or(unnumbered), rows: table.rows() }];
    }
    let shares_ids = numbering == Numbering::DataSet && !is_stated.contains(&false);
    if is_one_file || shares_ids || !files_reuse_ids(tables) {
        return;
    }
    for (table, &is_stated) in tables.iter_mut().zip(is_stated) {
        for span in &mut table.spans {
            let name = if is_stated {
                format!("{}/{}", table.file, span.episode)
            } else {
                table.file.clone()
            };
            span.episode = EpisodeId::Name(name);
        }
    }
}

/// One file's rows of an episode.
struct Share<'a> {
    file: &'a str,
    frames: Option<&'a [f64]>,
}

/// Whether two files have the same frame of one id, or share an id with no frames to tell.
fn files_reuse_ids(tables: &[Table]) -> bool {
    let mut episodes: HashMap<_, Vec<_>> = HashMap::new();
    for table in tables {
        let order = table.order.as_ref().filter(|order| order.role.counts_frames());
        let mut row = 0;
        for span in &table.spans {
            let frames = order.map(|order| &order.keys[row..row + span.rows]);
            episodes.entry(&span.episode).or_default().push(Share { file: &table.file, frames });
            row += span.rows;
        }
    }
    episodes.values().any(|shares| may_overlap(shares))
}

fn may_overlap(shares: &[Share<'_>]) -> bool {
    if shares.iter().all(|share| share.file == shares[0].file) {
        return false;
    }
    let mut files_by_frame = HashMap::new();
    for share in shares {
        let Some(frames) = share.frames else { return true };
        for frame in frames {
            if *files_by_frame.entry(frame.to_bits()).or_insert(share.file) != share.file {
                return true;
            }
        }
    }
    false
}

#[derive(Default)]
struct Gathered {
    /// In the order of their first rows.
    episodes: Vec<Rows>,
    places: HashMap<EpisodeId, usize>,
    /// The place of the episode that the latest row was of.
    latest: usize,
}

impl Gathered {
    fn add(&mut self, mut table: Table, is_stated: bool) {
        let is_one_span = table.spans.len() == 1;
        let mut first = 0;
        for span in table.spans {
            let place = *self.places.entry(span.episode.clone()).or_insert(self.episodes.len());
            if place == self.episodes.len() {
                let order = table.order.as_ref().map(|order| Order {
                    column: order.column.clone(),
                    role: order.role,
                    keys: Vec::new(),
                });
                let id = span.episode;
                self.episodes.push(Rows {
                    id,
                    actions: Vec::new(),
                    order,
                    is_stated,
                    is_scattered: false,
                });
                self.latest = place;
            }
            let rows = &mut self.episodes[place];
            rows.is_scattered |= place != self.latest;
            self.latest = place;

            let end = first + span.rows;
            if is_one_span && rows.actions.is_empty() {
                rows.actions = std::mem::take(&mut table.actions);
            } else {
                rows.actions
                    .extend(&table.actions[first * table.dimensions..end * table.dimensions]);
            }
            match (&mut rows.order, &table.order) {
                (Some(own), Some(new)) if own.role == new.role => {
                    own.keys.extend(&new.keys[first..end])
                }
                _ => rows.order = None,
            }
            first = end;
        }
    }
}

impl Rows {
    fn is_shuffled(&self) -> bool {
        let frames = self.order.as_ref().filter(|order| order.role.counts_frames());
        self.is_scattered || frames.is_some_and(|frames| !frames.keys.is_sorted())
    }

    fn into_recording(mut self, dimensions: usize, notes: &mut Notes) -> Result<Recording> {
        let mut gaps = Vec::new();
        match self.order.take() {
            Some(mut order) => {
                self.sort(&mut order, dimensions, notes)?;
                gaps = order.gaps();
                if let Some(&step) = gaps.first() {
                    let Order { column, keys, .. } = &order;
                    let gap =
                        format!("{} (`{column}` {} to {})", self.id, keys[step - 1], keys[step]);
                    notes.add("episodes with frames missing, across which no chunk is cut", gap);
                }
            }
            None => ensure!(
                !self.is_scattered,
                "the data returns to episode {} after another, with no `frame_index` to order its rows; sort the rows by episode",
                self.id
            ),
        }
        let steps = self.actions.len() / dimensions;
        Ok(Recording { id: self.id, steps, actions: self.actions, gaps })
    }

    /// Sorts the rows, and their keys, where these leave no doubt.
    fn sort(&mut self, order: &mut Order, dimensions: usize, notes: &mut Notes) -> Result<()> {
        if order.keys.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let was_sorted = order.keys.is_sorted();
        let keys = &order.keys;
        let mut rows: Vec<_> = (0..keys.len()).collect();
        rows.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
        let repeated = rows.windows(2).find(|pair| keys[pair[0]] == keys[pair[1]]);
        let repeated = repeated.map(|pair| keys[pair[0]]);

        let column = &order.column;
        let label = format!("{} (`{column}`)", self.id);
        if let Some(key) = repeated
            && (order.role == Role::Frame
                || !was_sorted && (order.role.counts_frames() || self.is_scattered))
        {
            bail!(
                "two rows have {key} for their `{column}`; remove any repeated rows or files, and give each episode its own `episode_index`"
            );
        }
        if was_sorted {
            if order.role.counts_frames() {
                notes.add("episodes in which rows share a number, and are all kept", label);
            }
        } else if repeated.is_some() || order.role == Role::Time && !self.is_stated {
            // A clock that goes back may have been reset for another episode.
            notes.add("episodes that go back in time, and stay in the file's order", label);
        } else {
            notes.add("episodes whose rows are sorted into order", label);
            let steps = rows.iter().flat_map(|row| &self.actions[row * dimensions..][..dimensions]);
            self.actions = steps.copied().collect();
            order.keys.sort_by(f64::total_cmp);
        }
        Ok(())
    }
}
