//! Finds the merge of two tokens, if there is one, without a branch.
//!
//! Whether a pair has a rule is unpredictable, so an ordinary hash map would spend its time on
//! mispredictions. This is a perfect hash: each bucket of keys has a pilot that sends them to free
//! slots.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

/// In place of a token where there is none.
pub(crate) const NO_TOKEN: u32 = u32::MAX;

/// Both lengths are powers of two.
#[derive(Clone)]
pub(crate) struct Rules {
    pilots: Vec<u32>,
    slots: Vec<Rule>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Rule {
    key: u64,
    child: u32,
}

impl Rules {
    /// `merges` are of distinct pairs.
    pub(crate) fn new(merges: &[[u32; 2]], first_child: u32) -> Self {
        let fewest = (merges.len() + merges.len() / 32).next_power_of_two();
        let mut tables = (0..)
            .filter_map(|doublings| Self::with_slots(merges, first_child, fewest << doublings));
        tables.next().expect("some size will do")
    }

    /// `None` if a bucket finds no pilot, as happens now and then in a table that is nearly full.
    fn with_slots(merges: &[[u32; 2]], first_child: u32, slots: usize) -> Option<Self> {
        let mut table = Self {
            pilots: vec![0; (merges.len() / 2).next_power_of_two()],
            slots: vec![Rule { key: 0, child: NO_TOKEN }; slots],
        };
        let rule =
            |(&[a, b], child): (&[u32; 2], u32)| Rule { key: key(a.min(b), a.max(b)), child };
        let mut rules: Vec<_> = merges.iter().zip(first_child..).map(rule).collect();
        let bucket_count = table.pilots.len();
        let bucket_of = |rule: &Rule| bucket(rule.key, bucket_count);
        rules.sort_unstable_by_key(bucket_of);
        let mut buckets: Vec<_> = rules.chunk_by(|a, b| bucket_of(a) == bucket_of(b)).collect();
        buckets.sort_by_key(|bucket| Reverse(bucket.len()));
        for bucket in buckets {
            let mut pilots = (0..1u32 << 16).map(|attempt| attempt.wrapping_mul(0x9E37_79B9));
            let pilot = pilots.find(|&pilot| table.place(bucket, pilot));
            table.pilots[bucket_of(&bucket[0])] = pilot?;
        }
        Some(table)
    }

    /// A function from a lower and a higher token to their child. Any of the three may be
    /// [`NO_TOKEN`].
    #[inline(always)]
    pub(crate) fn finder(&self) -> impl Fn(u32, u32) -> u32 + Copy {
        let (pilots, slots) = (&self.pilots[..], &self.slots[..]);
        // Said once here, this spares each lookup its bounds checks.
        assert!(!pilots.is_empty() && !slots.is_empty());
        move |lower, higher| {
            let key = key(lower, higher);
            let rule = slots[slot(key, pilots[bucket(key, pilots.len())], slots.len())];
            select_unpredictable(rule.key == key, rule.child, NO_TOKEN)
        }
    }

    /// Puts all of `bucket` where `pilot` sends it, or none.
    fn place(&mut self, bucket: &[Rule], pilot: u32) -> bool {
        let slot_count = self.slots.len();
        let slot_of = |rule: &Rule| slot(rule.key, pilot, slot_count);
        for (placed, rule) in bucket.iter().enumerate() {
            if self.slots[slot_of(rule)].child != NO_TOKEN {
                bucket[..placed].iter().for_each(|rule| self.slots[slot_of(rule)].child = NO_TOKEN);
                return false;
            }
            self.slots[slot_of(rule)] = *rule;
        }
        true
    }
}

/// Distinct for distinct pairs, as multiplying by an odd number loses nothing.
#[inline(always)]
fn key(lower: u32, higher: u32) -> u64 {
    ((u64::from(higher) << 24) + u64::from(lower)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline(always)]
fn bucket(key: u64, buckets: usize) -> usize {
    (key >> 40) as usize & (buckets - 1)
}

#[inline(always)]
fn slot(key: u64, pilot: u32, slots: usize) -> usize {
    ((key ^ u64::from(pilot)).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 38) as usize & (slots - 1)
}

#[test]
fn a_full_table_with_no_pilot_grows() {
    let merges = [[3, 79], [14, 58], [3, 67], [5, 70]];
    let rules = Rules::new(&merges, 80);
    assert_eq!(merges.map(|[lower, higher]| rules.finder()(lower, higher)), [80, 81, 82, 83]);
}
