//! A codec as serde sees it.

use super::Codec;
use super::channel::Channel;
use crate::temporal::{MAX_LOOKAHEAD, Rule};
use crate::{Bins, Error, Vocabulary};

const VERSION: u32 = 1;

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) struct Saved {
    version: u32,
    dimensions: Vec<Channel>,
    spatial_merges: Vec<[u32; 2]>,
    temporal_merges: Vec<Rule>,
}

impl From<Codec> for Saved {
    fn from(codec: Codec) -> Self {
        let (spatial_merges, temporal_merges) =
            (codec.spatial.merges().into(), codec.temporal.rules().into());
        Self { version: VERSION, dimensions: codec.channels, spatial_merges, temporal_merges }
    }
}

impl TryFrom<Saved> for Codec {
    type Error = Error;

    fn try_from(
        Saved { version, dimensions, spatial_merges, temporal_merges }: Saved,
    ) -> Result<Self, Error> {
        if version != VERSION {
            return Err(Error::BadSetting(format!(
                "the codec is of version {version}; a newer setbpe may read it"
            )));
        }
        dimensions.iter().enumerate().try_for_each(|(index, channel)| channel.check(index))?;
        let spatial = Vocabulary::new(
            Bins::new(dimensions.iter().map(Channel::bins).collect::<Vec<_>>())?,
            spatial_merges,
        )?;
        for (child, &[left, right, offset]) in (spatial.vocab_size()..).zip(&temporal_merges) {
            if left.max(right) as usize >= child || !(1..MAX_LOOKAHEAD).contains(&(offset as usize))
            {
                let reason =
                    "uses a token that does not exist yet, or an offset that is not from 1 to 63";
                return Err(Error::BadMerge {
                    rank: child - spatial.bins().atoms(),
                    left,
                    right,
                    reason,
                });
            }
        }
        Self::new(dimensions, spatial, temporal_merges)
    }
}
