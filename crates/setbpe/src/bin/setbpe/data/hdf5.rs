//! ALOHA keeps an episode in `/action`; LIBERO and robomimic keep many, in `/data/demo_N/actions`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hdf5::dataset::Layout;
use hdf5::types::TypeDescriptor;
use hdf5::{Dataset, Group};

use super::columns::{self, Role, mentions_action};
use super::table::{self, Order, Part, Span, Table, WHOLE_CHUNKS};
use super::{EpisodeId, Reading, abridge};

/// How many groups deep an episode's datasets are looked for. Links may lead in a circle.
const MAX_DEPTH: usize = 3;

/// A table for each episode.
pub(super) fn read(path: &Path, reading: &mut Reading<'_>) -> Result<Vec<Table>> {
    let file = hdf5::File::open(path)?;
    let data = file.group("data").ok().filter(|_| !has_actions(&file));
    let demos = data.as_ref().unwrap_or(&file);
    let mut names = if has_actions(demos) {
        Vec::new()
    } else if data.is_some() {
        demos.member_names()?
    } else {
        episodes_at_root(&file, reading)?
    };
    if names.is_empty() {
        note_inner_episodes(&file, demos, reading)?;
        let mut table = read_episode(demos, reading)?;
        read_indices(demos, &mut table)?;
        return Ok(vec![table]);
    }
    alphanumeric_sort::sort_str_slice(&mut names);
    let numbers: HashSet<_> = names.iter().filter_map(|name| EpisodeId::numbered(name)).collect();
    let are_numbered = numbers.len() == names.len();

    let mut tables = Vec::new();
    for name in names {
        let mut read = || read_episode(&demos.group(&name)?, reading);
        let mut table = read().with_context(|| format!("`{name}`"))?;
        let number = EpisodeId::numbered(&name).filter(|_| are_numbered);
        let episode = number.unwrap_or(EpisodeId::Name(name));
        table.spans.push(Span { episode, rows: table.rows() });
        tables.push(table);
    }
    Ok(tables)
}

fn has_actions(group: &Group) -> bool {
    group.link_exists("action") || group.link_exists("actions")
}

/// Lists the groups with actions of their own, which those at the top of `read` hide.
fn note_inner_episodes(file: &Group, read: &Group, reading: &mut Reading<'_>) -> Result<()> {
    if !has_actions(read) {
        return Ok(());
    }
    for parent in ["/", "/data/"] {
        let Ok(group) = file.group(parent) else { continue };
        for name in group.member_names()? {
            let is_hidden = |inner: Group| has_actions(&inner) && inner.name() != read.name();
            if group.group(&name).is_ok_and(is_hidden) {
                reading.notes.add(
                    "groups that are not read, as there are actions above them",
                    format_args!("{parent}{name}"),
                );
            }
        }
    }
    Ok(())
}

/// The names of the groups that are episodes, in a file with no `/data` to keep them in.
fn episodes_at_root(root: &Group, reading: &Reading<'_>) -> Result<Vec<String>> {
    let is_numbered = |name: &String| EpisodeId::numbered(name).is_some();
    let mut names = root.member_names()?;
    names.retain(|name| is_numbered(name) || root.group(name).is_ok_and(|own| has_actions(&own)));
    if names.iter().any(is_numbered) {
        return Ok(names);
    }
    ensure!(
        names.len() < 2 || !reading.source.columns.is_empty(),
        "groups {} may be episodes, or parts of one action; move episodes into `/data`, or name the parts' datasets in --columns",
        abridge(&names)
    );
    Ok(Vec::new())
}

/// Takes the episode and frame of each row, where a file has them beside its actions.
fn read_indices(group: &Group, table: &mut Table) -> Result<()> {
    let rows = table.rows();
    let has_one_a_row = |dataset: &Dataset| dataset.size() == rows && holds_numbers(dataset);
    let mut found = Vec::new();
    for name in group.member_names()? {
        if matches!(columns::role(&name), Some(Role::Episode | Role::Frame))
            && let Some(dataset) = group.dataset(&name).ok().filter(has_one_a_row)
        {
            found.push(Found { name, dataset });
        }
    }
    let names = || found.iter().map(|found| found.name.as_str()).enumerate();
    if let Some(place) = columns::episode_column(names()) {
        for episode in found[place].read_finite()? {
            table::add_row(&mut table.spans, EpisodeId::from_float(episode));
        }
    }
    if let Some((role, place)) = columns::order_column(names()) {
        let keys = found[place].read_finite()?;
        table.order = Some(Order { column: found[place].name.clone(), role, keys });
    }
    Ok(())
}

fn read_episode(group: &Group, reading: &mut Reading<'_>) -> Result<Table> {
    // Opening every dataset of thousands of episodes is slow, so that is left to the rarer cases.
    let mut found = Vec::new();
    let is_other_dataset = |dimension: &String| {
        let column = columns::column_of(dimension);
        !mentions_action(column) && group.link_exists(column)
    };
    let was_fitted_on_others = reading.codec_names().iter().any(is_other_dataset);
    if reading.source.columns.is_empty() && !was_fitted_on_others {
        find_datasets(group, "", mentions_action, &mut found)?;
    }
    if found.is_empty() {
        find_datasets(group, "", |_| true, &mut found)?;
    }
    let names: Vec<_> = found.iter().map(|found| found.name.as_str()).collect();
    let mut parts = Vec::new();
    for place in columns::actions(&names, |at| holds_numbers(&found[at].dataset), reading)? {
        let part = found[place].read(reading);
        parts.push(part.with_context(|| format!("`{}`", names[place]))?);
    }
    Table::join(parts, reading)
}

struct Found {
    /// Its path within the episode's group.
    name: String,
    dataset: Dataset,
}

fn find_datasets(
    group: &Group,
    prefix: &str,
    is_wanted: fn(&str) -> bool,
    found: &mut Vec<Found>,
) -> Result<()> {
    let mut members = group.member_names()?;
    members.retain(|member| is_wanted(prefix) || is_wanted(member));
    alphanumeric_sort::sort_str_slice(&mut members);
    for member in members {
        let name = format!("{prefix}{member}");
        match group.dataset(&member) {
            Ok(dataset) => found.push(Found { name, dataset }),
            Err(error) => match group.group(&member) {
                Ok(inner) if name.matches('/').count() < MAX_DEPTH => {
                    find_datasets(&inner, &format!("{name}/"), is_wanted, found)?;
                }
                Err(_) if mentions_action(&name) => bail!("cannot open `{name}`: {error}"),
                _ => {}
            },
        }
    }
    Ok(())
}

fn holds_numbers(dataset: &Dataset) -> bool {
    use TypeDescriptor::{Boolean, Float, Integer, Unsigned};
    let kind = dataset.dtype().and_then(|dtype| dtype.to_descriptor());
    matches!(kind, Ok(Boolean | Float(_) | Integer(_) | Unsigned(_)))
}

fn read_values(dataset: &Dataset) -> Result<Vec<f64>> {
    dataset.read_raw().or_else(|error| match dataset.dtype()?.to_descriptor()? {
        TypeDescriptor::Boolean => {
            Ok(dataset.read_raw::<bool>()?.into_iter().map(f64::from).collect())
        }
        kind if !holds_numbers(dataset) => bail!("it holds {kind}, not numbers"),
        _ => Err(error.into()),
    })
}

fn is_written(dataset: &Dataset) -> bool {
    // Only a contiguous dataset has an offset, and it gets one when it is first written.
    if dataset.offset().is_some() {
        return true;
    }
    match dataset.chunk() {
        Some(chunk) => {
            let along_axes = dataset.shape().into_iter().zip(chunk);
            let chunks = along_axes.map(|(len, part)| len.div_ceil(part.max(1))).product();
            dataset.num_chunks().is_none_or(|written| written >= chunks)
        }
        None => {
            dataset.size() == 0 || dataset.storage_size() > 0 || dataset.layout() == Layout::Virtual
        }
    }
}

impl Found {
    fn read_finite(&self) -> Result<Vec<f64>> {
        let name = &self.name;
        let values = read_values(&self.dataset).with_context(|| format!("`{name}`"))?;
        ensure!(values.iter().all(|value| value.is_finite()), "`{name}` holds NaN or infinity");
        Ok(values)
    }

    fn read(&self, reading: &Reading<'_>) -> Result<Part> {
        let dataset = &self.dataset;
        let shape = dataset.shape();
        let (steps, width) = match shape[..] {
            [steps] => (steps, 1),
            [steps, width] => (steps, width),
            [_, _, _] => bail!("its shape is {shape:?}, so {WHOLE_CHUNKS}"),
            _ => bail!("its shape is {shape:?}, not [steps, dims]"),
        };
        // A header can claim any size.
        reading.check_room(steps.saturating_mul(width))?;
        ensure!(
            is_written(dataset),
            "some or all of it was never written, and would read as zeros"
        );
        let values = read_values(dataset)?;
        Ok(Part { name: self.name.clone(), width, names: Vec::new(), values })
    }
}
