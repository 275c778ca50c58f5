//! A short name for how a codec decodes.

use xxhash_rust::xxh3::Xxh3;

use super::channel::{Channel, Kind, Motion};
use super::{Codec, Tokens};

impl Codec {
    /// Sixteen hexadecimal digits that tell this codec's tokens from another's. Keep them with
    /// stored tokens, and compare them before decoding.
    ///
    /// They depend on the dimensions and the vocabulary, but not on [`Self::names`], nor on the
    /// machine, the release, or how often the codec was saved and loaded.
    pub fn digest(&self) -> String {
        // Token files hold the result, so what is hashed here must never change.
        let mut digest = Digest(Xxh3::new());
        digest.list(&self.channels, Digest::channel);
        match &self.tokens {
            Tokens::Sets(sets) => {
                digest.number(0);
                digest.list(sets.spatial.merges(), |digest, merge| digest.ids(merge));
                digest.list(sets.temporal.rules(), |digest, rule| digest.ids(rule));
            }
            Tokens::Streams(streams) => {
                digest.number(1);
                digest.list(streams.learned(), |digest, run| {
                    digest.number(run.len as u64);
                    digest.list(&run.marks, |digest, &(place, number)| {
                        digest.number(place as u64);
                        digest.number(number.cast_unsigned().into());
                    });
                });
            }
        }
        format!("{:016x}", digest.0.digest())
    }
}

struct Digest(Xxh3);

impl Digest {
    fn number(&mut self, number: u64) {
        self.0.update(&number.to_le_bytes());
    }

    /// Rounded to 11 digits, as a JSON parser may be off in the last of the 17: serde_json is,
    /// without its feature `float_roundtrip`.
    fn float(&mut self, value: f64) {
        self.number((value + 0.0).to_bits().wrapping_add(1 << 15) >> 16);
    }

    fn list<T>(&mut self, items: &[T], add: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u64);
        for item in items {
            add(self, item);
        }
    }

    fn ids(&mut self, ids: &[u32]) {
        self.list(ids, |digest, &id| digest.number(id.into()));
    }

    fn channel(&mut self, Channel { kind, tolerance, motion, reach, levels }: &Channel) {
        self.number(match kind {
            Kind::Absolute => 0,
            Kind::Difference => 1,
            Kind::Discrete => 2,
        });
        self.float(*tolerance);
        match *motion {
            Motion::Steps(fineness) => self.ids(&[0, fineness.into()]),
            Motion::Ramps(fineness) => self.ids(&[1, fineness.into()]),
        }
        self.number((*reach).into());
        self.list(levels, |digest, &level| digest.float(level));
    }
}
