//! A vocabulary as serde sees it.

use crate::{Bins, Vocabulary};

const VERSION: u32 = 1;

#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Saved {
    #[serde(default = "first_version")]
    version: u32,
    bins: Vec<u32>,
    spatial_merges: Vec<[u32; 2]>,
    #[serde(default)]
    temporal_merges: Vec<[u32; 3]>,
}

fn first_version() -> u32 {
    1
}

impl From<Vocabulary> for Saved {
    fn from(vocabulary: Vocabulary) -> Self {
        Self {
            version: VERSION,
            bins: vocabulary.bins().counts().into(),
            spatial_merges: vocabulary.merges().into(),
            temporal_merges: Vec::new(),
        }
    }
}

impl TryFrom<Saved> for Vocabulary {
    type Error = String;

    fn try_from(saved: Saved) -> Result<Self, String> {
        if saved.version != VERSION {
            return Err(format!(
                "the vocabulary is of version {}; a newer setbpe may read it",
                saved.version
            ));
        }
        if !saved.temporal_merges.is_empty() {
            return Err(
                "the file has temporal merges, and a `Vocabulary` holds spatial ones alone".into(),
            );
        }
        Bins::new(saved.bins)
            .and_then(|bins| Self::new(bins, saved.spatial_merges))
            .map_err(|error| error.to_string())
    }
}
