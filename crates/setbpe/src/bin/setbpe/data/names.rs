//! Matching a table's dimensions to a codec's, or to those of the files before it.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use setbpe::Codec;

use super::notes::{Notes, abridge};
use super::table::Table;

/// The dimensions that every table must have.
pub(super) struct Shape {
    /// If not, the first file sets them.
    is_of_codec: bool,
    dimensions: Option<usize>,
    names: Vec<String>,
}

impl Shape {
    /// What `codec` leaves open, the first table to state it decides.
    pub(super) fn of(codec: Option<&Codec>) -> Self {
        Self {
            is_of_codec: codec.is_some(),
            dimensions: codec.map(Codec::dimensions),
            names: codec.map_or(Vec::new(), |codec| codec.names().into()),
        }
    }

    /// Puts the table's dimensions in this order.
    pub(super) fn impose(&mut self, table: &mut Table, notes: &mut Notes) -> Result<()> {
        let owner = if self.is_of_codec { "the codec" } else { "the first file" };
        let expected = *self.dimensions.get_or_insert(table.dimensions);
        let listed = |names: &[String]| match names {
            [] => String::new(),
            _ => format!(" {names:?}"),
        };
        ensure!(
            table.dimensions == expected,
            "it has {} dimensions{}, but {owner} has {expected}{}",
            table.dimensions,
            listed(&table.names),
            listed(&self.names)
        );
        if self.names.is_empty() && !table.names.is_empty() {
            if self.is_of_codec {
                notes.add("the codec has no names, so it takes in order", abridge(&table.names));
            }
            self.names.clone_from(&table.names);
        }
        if table.names.is_empty() || table.names == self.names {
            return Ok(());
        }

        let places = places(&self.names, &table.names);
        let has_moved = (0..).zip(&places).any(|(own, place)| place.is_some_and(|at| at != own));
        let Some(order) = places.into_iter().collect::<Option<Vec<_>>>() else {
            // A codec may serve another robot of the same shape, but one folder has one robot.
            if has_moved || !self.is_of_codec {
                bail!("its columns are {:?}, but {owner}'s are {:?}", table.names, self.names);
            }
            let pairing = format!("{:?} as {:?}", table.names, self.names);
            notes.add("columns are taken in order, though their names differ", pairing);
            return Ok(());
        };
        for (name, &place) in self.names.iter().zip(&order) {
            let found = &table.names[place];
            if has_unit(name) && has_unit(found) && spelling(name) != spelling(found) {
                let pairing = format!("{found:?} as {name:?}");
                notes.add("columns are taken unconverted, though their units differ", pairing);
            }
        }
        if has_moved {
            notes.add("columns are matched by name, and put in this order", abridge(&self.names));
            reorder(&mut table.actions, &order);
        }
        Ok(())
    }
}

fn reorder(actions: &mut [f64], order: &[usize]) {
    let mut before = vec![0.0; order.len()];
    for step in actions.chunks_exact_mut(order.len()) {
        before.copy_from_slice(step);
        for (value, &place) in step.iter_mut().zip(order) {
            *value = before[place];
        }
    }
}

/// Where each of `expected` is among `found`. Closer matches are made first.
pub(super) fn places(expected: &[String], found: &[String]) -> Vec<Option<usize>> {
    let mut matching = Matching { expected, found, places: vec![None; expected.len()] };
    matching.pair(str::to_owned, str::to_owned);
    matching.pair(str::to_lowercase, str::to_lowercase);
    let bare = |name: &str| spelling(without_unit(name));
    matching.pair(spelling, spelling);
    matching.pair(spelling, bare);
    matching.pair(bare, spelling);
    matching.pair(bare, bare);
    matching.pair(joint, joint);
    matching.places
}

struct Matching<'a> {
    expected: &'a [String],
    found: &'a [String],
    places: Vec<Option<usize>>,
}

impl Matching<'_> {
    /// Pairs the names still unpaired whose keys are equal. A name that repeats pairs in order, but
    /// different names with one key, such as `pos[x]` and `pos[y]` without brackets, do not pair.
    fn pair(&mut self, expected_key: fn(&str) -> String, found_key: fn(&str) -> String) {
        let mut groups: HashMap<String, Group> = HashMap::new();
        for (own, name) in self.expected.iter().enumerate() {
            if self.places[own].is_none() {
                groups.entry(expected_key(name)).or_default().expected.push(own);
            }
        }
        let taken: HashSet<_> = self.places.iter().flatten().copied().collect();
        for (place, name) in self.found.iter().enumerate() {
            if !taken.contains(&place) {
                groups.entry(found_key(name)).or_default().found.push(place);
            }
        }
        let is_one_name = |names: &[String], places: &[usize]| {
            places.iter().all(|&place| names[place] == names[places[0]])
        };
        for Group { expected, found } in groups.into_values() {
            if is_one_name(self.expected, &expected) && is_one_name(self.found, &found) {
                for (own, place) in expected.into_iter().zip(found) {
                    self.places[own] = Some(place);
                }
            }
        }
    }
}

/// The places of the names that share a key.
#[derive(Default)]
struct Group {
    expected: Vec<usize>,
    found: Vec<usize>,
}

/// What `Joint 1`, `joint_1` and `joint[1]` have in common.
fn spelling(name: &str) -> String {
    letters_and_digits(&name.to_lowercase())
}

/// `elbow` of `action.elbow` or LeRobot's `elbow.pos`.
fn joint(name: &str) -> String {
    let name = without_unit(name).to_lowercase();
    let name = name.strip_prefix("action.").or(name.strip_prefix("action/")).unwrap_or(&name);
    letters_and_digits(name.strip_suffix(".pos").unwrap_or(name))
}

pub(super) fn letters_and_digits(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// `pos[0]` of `pos[0] (m)`. Brackets around a whole number hold an index, not a unit.
pub(super) fn without_unit(name: &str) -> &str {
    let parts = name.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '[']));
    let is_index = |inside: &str| inside.chars().all(|c| c.is_ascii_digit() || ", ".contains(c));
    match parts {
        Some((before, inside)) if !is_index(inside) && !before.is_empty() => before.trim_end(),
        _ => name,
    }
}

fn has_unit(name: &str) -> bool {
    without_unit(name) != name
}
