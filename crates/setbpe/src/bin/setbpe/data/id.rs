//! What a data set calls an episode.

use std::fmt;

/// What comes before an episode's number in the name of a file, folder or HDF5 group.
const PREFIXES: [&str; 7] = ["", "episode", "episode_index", "ep", "demo", "traj", "trajectory"];

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(untagged, expecting = "an episode is a whole number or a string")]
pub(crate) enum EpisodeId {
    Number(i64),
    Name(String),
}

impl EpisodeId {
    /// `3` and `3.0` are both the number 3.
    pub(crate) fn from_text(text: &str) -> Self {
        if let Ok(number) = text.parse() {
            return Self::Number(number);
        }
        let float = text.parse().ok().filter(|_| text.contains('.'));
        float.and_then(whole).map_or_else(|| Self::Name(text.into()), Self::Number)
    }

    pub(super) fn from_float(value: f64) -> Self {
        whole(value).map_or_else(|| Self::Name(value.to_string()), Self::Number)
    }

    /// The number in a name such as `episode_000012`, `demo_3` or `episode_index=7`.
    pub(super) fn numbered(name: &str) -> Option<Self> {
        let (prefix, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let prefix = prefix.trim_end_matches(['_', '-', ' ', '=']).to_lowercase();
        digits.parse().ok().filter(|_| PREFIXES.contains(&prefix.as_str())).map(Self::Number)
    }
}

fn whole(value: f64) -> Option<i64> {
    // Beyond this, two numbers may be one float.
    let is_exact = value.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64;
    (is_exact && value.fract() == 0.0).then_some(value as i64)
}

impl fmt::Display for EpisodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}
