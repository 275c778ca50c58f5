use xxhash_rust::xxh3::Xxh3;

use super::{CHECKSUM_KEY, Fields};

/// A digest of the metadata, then of all keys, then of all values.
pub(super) struct Checksum(Xxh3);

impl Checksum {
    pub(super) fn of_metadata(fields: &Fields) -> Self {
        let mut hasher = Xxh3::new();
        for (key, value) in fields.iter().filter(|(key, _)| *key != CHECKSUM_KEY) {
            for text in [key, value] {
                hasher.update(&(text.len() as u64).to_le_bytes());
                hasher.update(text.as_bytes());
            }
        }
        Self(hasher)
    }

    pub(super) fn add(&mut self, payload: &[u8]) {
        self.0.update(payload);
    }

    pub(super) fn finish(&self) -> String {
        format!("xxh3-128:{:032x}", self.0.digest128())
    }
}
