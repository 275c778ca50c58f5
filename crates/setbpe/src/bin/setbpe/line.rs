//! A line of a token file, which holds an episode or a chunk of one.

use anyhow::{Result, bail, ensure};

use crate::data::EpisodeId;

/// Version 1 has neither `version` nor `codec`, and numbers its episodes from 0.
pub(crate) const VERSION: u32 = 2;

#[derive(serde::Serialize, serde::Deserialize)]
// A misspelt `start` would otherwise decode from zero.
#[serde(deny_unknown_fields)]
pub(crate) struct Line {
    pub(crate) version: Option<u32>,
    /// The digest of the codec that the tokens are of.
    pub(crate) codec: Option<String>,
    pub(crate) episode: Option<EpisodeId>,
    pub(crate) first_step: Option<usize>,
    pub(crate) steps: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) start: Option<Vec<f64>>,
    pub(crate) tokens: Vec<u32>,
}

/// What a line of any version has.
#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}

impl Line {
    /// Refuses a line that names another codec than that of `digest`.
    pub(crate) fn parse(text: &str, digest: &str) -> Result<Self> {
        let line = serde_json::from_str::<Self>(text);
        let version = match &line {
            Ok(line) => line.version,
            Err(_) => serde_json::from_str::<Versioned>(text).ok().map(|line| line.version),
        };
        let version = version.unwrap_or(1);
        ensure!(
            (1..=VERSION).contains(&version),
            "it is of version {version}; a newer setbpe may read it"
        );
        let line = line?;
        match &line.codec {
            Some(own) if own != digest => bail!(
                "its tokens are of codec {own}, but this codec is {digest}; decode them with the one that encoded them"
            ),
            None if version > 1 => bail!("it has no `codec`, which version {version} must have"),
            _ => Ok(line),
        }
    }
}
