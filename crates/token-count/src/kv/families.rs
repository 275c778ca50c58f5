//! Which keys of a config each family uses, as `families.txt` lists them.

use serde_json::Value;

const FAMILIES: &str = include_str!("families.txt");

/// A key that a family uses.
pub(super) struct Key {
    /// In order of precedence.
    pub(super) names: Vec<&'static str>,
    pub(super) default: Value,
    /// Whether the default holds whatever a config says.
    pub(super) is_fixed: bool,
}

impl Key {
    fn parse(entry: &'static str) -> Self {
        let (names, default) = entry.split_once('=').unwrap_or((entry, "null"));
        Self {
            names: names.trim_end_matches(':').split('|').collect(),
            default: default.parse().expect("a default in families.txt is JSON"),
            is_fixed: names.ends_with(':'),
        }
    }
}

/// The keys of a family that is known. Of two entries for one key, the later holds.
pub(super) fn keys(family: &str) -> Option<Vec<Key>> {
    let mut keys = Vec::new();
    let mut is_known = false;
    for line in FAMILIES.lines().filter(|line| !line.starts_with('#')) {
        let Some((families, entries)) = line.split_once(':') else { continue };
        let is_for_all = families == "*";
        if is_for_all || families.split(' ').any(|name| name == family) {
            is_known |= !is_for_all;
            keys.extend(entries.split_whitespace().map(Key::parse));
        }
    }
    is_known.then_some(keys)
}
