//! A codec as serde sees it.

use super::channel::Channel;
use super::sets::{self, Sets};
use super::streams::Streams;
use super::{Codec, Tokens, check_vocab_size};
use crate::runs::Run;
use crate::temporal::Rule;
use crate::{Error, Vocabulary};

const VERSION: u32 = 1;

#[derive(serde::Serialize, serde::Deserialize)]
// A misspelt `runs` would otherwise load as a codec of no merges.
#[serde(deny_unknown_fields)]
pub(super) struct Saved {
    version: u32,
    dimensions: Vec<Channel>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    names: Vec<String>,
    spatial_merges: Vec<[u32; 2]>,
    temporal_merges: Vec<Rule>,
    /// In place of the merges.
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<Vec<Run>>,
}

impl From<Codec> for Saved {
    fn from(Codec { channels, tokens, names }: Codec) -> Self {
        let (spatial_merges, temporal_merges, runs) = match tokens {
            Tokens::Sets(sets) => {
                (sets.spatial.merges().into(), sets.temporal.rules().into(), None)
            }
            Tokens::Streams(streams) => (Vec::new(), Vec::new(), Some(streams.learned().into())),
        };
        Self {
            version: VERSION,
            dimensions: channels,
            names,
            spatial_merges,
            temporal_merges,
            runs,
        }
    }
}

impl TryFrom<Saved> for Codec {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self, Error> {
        let Saved { version, dimensions, names, spatial_merges, temporal_merges, runs } = saved;
        if version != VERSION {
            return Err(Error::BadSetting(format!(
                "the codec is of version {version}, and this setbpe reads version {VERSION}"
            )));
        }
        dimensions.iter().enumerate().try_for_each(|(index, channel)| channel.check(index))?;
        let bins = sets::bins(&dimensions)?;
        let merged = bins.atoms() + spatial_merges.len() + temporal_merges.len();
        check_vocab_size(runs.as_ref().map_or(merged, Vec::len))?;
        let tokens = match runs {
            None => {
                Tokens::Sets(Sets::new(Vocabulary::new(bins, spatial_merges)?, temporal_merges)?)
            }
            Some(runs) if spatial_merges.is_empty() && temporal_merges.is_empty() => {
                Tokens::Streams(Streams::new(&dimensions, runs)?)
            }
            Some(_) => {
                return Err(Error::BadSetting("a codec has runs or merges, not both".into()));
            }
        };
        let codec = Self { channels: dimensions, tokens, names: Vec::new() };
        if names.is_empty() { Ok(codec) } else { codec.with_names(names) }
    }
}
