//! What a column holds, as its name tells.

use anyhow::{Result, ensure};

use super::names::{letters_and_digits, without_unit};
use super::{Reading, abridge};

/// Mobile ALOHA keeps the wheels' actions here, beside the arms' in `action`.
pub(super) const BASE: &str = "base_action";
pub(super) const NOT_ACTIONS: &str = "columns that are not read as actions (see --columns)";
pub(super) const CANNOT_ORDER: &str = "columns that lack numbers, and do not order the rows";

/// What a column that is no action is for. Of those that order the rows, the first here rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    Episode,
    /// LeRobot's number of a row within its episode, which no two rows may share.
    Frame,
    /// Another count of the rows of an episode.
    Step,
    Time,
    /// A count of rows that may be left over from before they were sorted.
    Index,
    Other,
}

impl Role {
    pub(super) fn counts_frames(self) -> bool {
        matches!(self, Self::Frame | Self::Step)
    }
}

/// In lower case, with letters and digits alone. Of two names for one role, the first rules.
const NAMES: [(Role, &[&str]); 6] = [
    (
        Role::Episode,
        &[
            "episodeindex",
            "episode",
            "episodeid",
            "episodeidx",
            "episodenumber",
            "episodenum",
            "demo",
            "demoid",
            "ep",
            "traj",
            "trajid",
            "trajectory",
            "trajectoryid",
        ],
    ),
    (Role::Frame, &["frameindex", "frameidx"]),
    (Role::Step, &["frame", "framenumber", "step", "stepindex", "stepidx", "stepid"]),
    (
        Role::Time,
        &[
            "timestamp",
            "time",
            "stamp",
            "datetime",
            "date",
            "elapsed",
            "seconds",
            "elapsedtime",
            "simtime",
            "systemtime",
            "unixtime",
            "walltime",
            "t",
        ],
    ),
    (Role::Index, &["index", "idx", "timestep", "frameid"]),
    (
        Role::Other,
        &[
            "",
            "indexlevel0",
            "level0",
            "seq",
            "sec",
            "secs",
            "nsec",
            "nsecs",
            "nanosec",
            "taskindex",
            "reward",
            "done",
            "success",
            "nextreward",
            "nextdone",
            "nextsuccess",
        ],
    ),
];
const TIME_UNITS: [&str; 8] = ["s", "sec", "secs", "seconds", "ms", "us", "ns", "utc"];

/// A column's role, and its name's place among those of that role.
fn rank(name: &str) -> Option<(Role, usize)> {
    let known = |name: &str| {
        NAMES.iter().find_map(|(role, names)| {
            names.iter().position(|known| *known == name).map(|place| (*role, place))
        })
    };
    let name = without_unit(name).to_lowercase();
    if let Some(rank) = known(&letters_and_digits(&name)) {
        return Some(rank);
    }
    // pandas gives this name to an index that it reads back.
    if name.starts_with("unnamed: ") {
        return Some((Role::Other, 0));
    }
    let mut words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    while words.last().is_some_and(|word| TIME_UNITS.contains(word)) {
        words.pop();
    }
    // Such as `time_ms`.
    if let Some((Role::Time, place)) = known(&words.concat()) {
        return Some((Role::Time, place));
    }
    match *words.last()? {
        "stamp" | "timestamp" => Some((Role::Time, usize::MAX)),
        // It may be a duration, such as `delta_time`, and sorting by that would scramble the steps.
        "time" => Some((Role::Other, 0)),
        _ => None,
    }
}

pub(super) fn role(name: &str) -> Option<Role> {
    rank(name).map(|(role, _)| role)
}

/// Of `columns`, each with its place, the one that says which episode a row is of.
pub(super) fn episode_column<'a>(columns: impl Iterator<Item = (usize, &'a str)>) -> Option<usize> {
    best(columns, &[Role::Episode]).map(|(_, place)| place)
}

/// Of `columns`, each with its place, the one that best says when a row happened.
pub(super) fn order_column<'a>(
    columns: impl Iterator<Item = (usize, &'a str)>,
) -> Option<(Role, usize)> {
    best(columns, &[Role::Frame, Role::Step, Role::Time, Role::Index])
}

fn best<'a>(
    columns: impl Iterator<Item = (usize, &'a str)>,
    roles: &[Role],
) -> Option<(Role, usize)> {
    let ranked = columns.filter_map(|(place, name)| Some((rank(name)?, place)));
    let ((role, _), place) = ranked.filter(|((role, _), _)| roles.contains(role)).min()?;
    Some((role, place))
}

/// The places among `names` of what `--columns` asks for, in its order.
pub(super) fn asked_for(patterns: &[String], names: &[&str]) -> Result<Vec<usize>> {
    let mut places = Vec::new();
    for pattern in patterns {
        let pattern = pattern.trim().trim_start_matches('/');
        let is_match = |name: &str| match pattern.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == pattern,
        };
        let found: Vec<_> = (0..names.len()).filter(|&place| is_match(names[place])).collect();
        ensure!(!found.is_empty(), "it has no column `{pattern}`, only {}", abridge(names));
        for place in found {
            ensure!(!places.contains(&place), "--columns asks for `{}` twice", names[place]);
            places.push(place);
        }
    }
    Ok(places)
}

pub(super) fn mentions_action(name: &str) -> bool {
    let mut words = name.split(|c: char| !c.is_alphabetic());
    words.any(is_whole_action)
}

/// The places of the actions among a Parquet file's columns or an HDF5 group's datasets.
pub(super) fn actions(
    names: &[&str],
    holds_numbers: impl Fn(usize) -> bool,
    reading: &mut Reading<'_>,
) -> Result<Vec<usize>> {
    if !reading.source.columns.is_empty() {
        return asked_for(&reading.source.columns, names);
    }
    let mentions: Vec<_> = (0..names.len()).filter(|&at| mentions_action(names[at])).collect();
    let fitted = fitted_on(reading.codec_names(), names);
    let places = fitted.unwrap_or_else(|| usual_actions(names, &mentions, holds_numbers));
    ensure!(
        !places.is_empty(),
        "it has no `action`, `actions` or `action.*`; give --columns some of {}",
        abridge(names)
    );
    for place in mentions {
        if !places.contains(&place) {
            reading.notes.add(NOT_ACTIONS, format_args!("{:?}", names[place]));
        }
    }
    Ok(places)
}

/// `mentions` are the places of the names that mention an action.
fn usual_actions(
    names: &[&str],
    mentions: &[usize],
    holds_numbers: impl Fn(usize) -> bool,
) -> Vec<usize> {
    let named = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    let mut places = match named("action").or_else(|| named("actions")) {
        Some(whole) => vec![whole],
        None => {
            let numbers = mentions.iter().copied().filter(|&place| holds_numbers(place));
            split_actions(names, numbers)
        }
    };
    places.extend(named(BASE));
    places
}

pub(super) fn is_whole_action(name: &str) -> bool {
    name.eq_ignore_ascii_case("action") || name.eq_ignore_ascii_case("actions")
}

/// The column that a dimension such as `qpos[3]` was named after, if it has no name of its own.
pub(super) fn column_of(dimension: &str) -> &str {
    let parts = dimension.strip_suffix(']').and_then(|open| open.rsplit_once('['));
    parts
        .filter(|(_, index)| index.parse::<usize>().is_ok())
        .map_or(dimension, |(column, _)| column)
}

/// The places of the columns that a codec's `dimensions` are named after, if all are among `names`.
fn fitted_on(dimensions: &[String], names: &[&str]) -> Option<Vec<usize>> {
    let mut places = Vec::new();
    for dimension in dimensions {
        let place = names.iter().position(|name| *name == column_of(dimension))?;
        places.push(place);
    }
    places.sort_unstable();
    places.dedup();
    (!places.is_empty()).then_some(places)
}

/// Those like `action.gripper`, or failing them those like `action_0` and `left_action`.
fn split_actions(names: &[&str], mentions: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut members = Vec::new();
    let mut others = Vec::new();
    for place in mentions {
        let name = names[place].to_lowercase();
        let is_about_actions = role(&name).is_some()
            || name.starts_with("obs")
            || ["is_pad", "mask", "_index"].iter().any(|end| name.ends_with(end));
        if is_about_actions || name == BASE {
            continue;
        }
        match name.split_once(['.', '/']) {
            Some(("action" | "actions", _)) => members.push(place),
            _ => others.push(place),
        }
    }
    if members.is_empty() { others } else { members }
}
