//! Finds the merge of two tokens, if there is one, without a branch.
//!
//! Whether a pair has a rule is unpredictable, so an ordinary hash map would spend its time on
//! mispredictions. This is a perfect hash: each bucket of keys has a pilot that sends them to free slots.

/// A merge and where its parents sit. Rules order by rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rule(u64);

impl Rule {
    pub(crate) const NONE: Self = Self(u64::MAX);

    pub(crate) fn new(child: u32, anchors: [u16; 2]) -> Self {
        let (first, second) = (anchors[0].min(anchors[1]), anchors[0].max(anchors[1]));
        Self(u64::from(child) << 32 | u64::from(first) << 16 | u64::from(second))
    }

    pub(crate) fn child(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The parents' anchors. The first is the lower, and so the child's.
    pub(crate) fn anchors(self) -> [usize; 2] {
        [usize::from((self.0 >> 16) as u16), usize::from(self.0 as u16)]
    }
}

#[derive(Clone)]
pub(crate) struct Rules {
    /// Both have a length that is a power of two.
    pilots: Vec<u32>,
    slots: Vec<(u64, Rule)>,
}

impl Rules {
    /// `rules` are for distinct pairs.
    pub(crate) fn new(rules: impl ExactSizeIterator<Item = ([u32; 2], Rule)>) -> Self {
        let mut table = Self {
            pilots: vec![0; (rules.len() / 2).next_power_of_two()],
            slots: vec![(0, Rule::NONE); (rules.len() + rules.len() / 4).next_power_of_two()],
        };
        let mut keyed: Vec<_> = rules.map(|([a, b], rule)| (key(a, b), rule)).collect();
        keyed.sort_unstable_by_key(|&(key, _)| table.bucket(key));
        let mut buckets: Vec<_> =
            keyed.chunk_by(|a, b| table.bucket(a.0) == table.bucket(b.0)).collect();
        buckets.sort_by_key(|bucket| std::cmp::Reverse(bucket.len()));
        for bucket in buckets {
            let pilot = (0..)
                .map(|attempt: u32| attempt.wrapping_mul(0x9E37_79B9))
                .find(|&pilot| table.place(bucket, pilot));
            let index = table.bucket(bucket[0].0);
            table.pilots[index] = pilot.expect("a fifth of the slots stay free");
        }
        table
    }

    #[inline(always)]
    pub(crate) fn get(&self, a: u32, b: u32) -> Rule {
        let key = key(a, b);
        let (found, rule) = self.slots[self.slot(key, self.pilots[self.bucket(key)])];
        std::hint::select_unpredictable(found == key, rule, Rule::NONE)
    }

    /// Puts all of `bucket` where `pilot` sends it, or none.
    fn place(&mut self, bucket: &[(u64, Rule)], pilot: u32) -> bool {
        for (placed, &entry) in bucket.iter().enumerate() {
            let slot = self.slot(entry.0, pilot);
            if self.slots[slot].1 != Rule::NONE {
                for &(key, _) in &bucket[..placed] {
                    let slot = self.slot(key, pilot);
                    self.slots[slot].1 = Rule::NONE;
                }
                return false;
            }
            self.slots[slot] = entry;
        }
        true
    }

    #[inline(always)]
    fn bucket(&self, key: u64) -> usize {
        (key >> 40) as usize & (self.pilots.len() - 1)
    }

    #[inline(always)]
    fn slot(&self, key: u64, pilot: u32) -> usize {
        ((key ^ u64::from(pilot)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 38) as usize
            & (self.slots.len() - 1)
    }
}

/// Distinct for distinct unordered pairs, as multiplying by an odd number loses nothing.
#[inline(always)]
fn key(a: u32, b: u32) -> u64 {
    (u64::from(a.min(b)) << 24 | u64::from(a.max(b))).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}
