//! What was asked for, whether or not it is still cached.

use std::collections::{BTreeMap, btree_map};

use foldhash::HashMap;

use super::class::Class;
use super::hazard::Hazards;
use super::referee::{Cohort, Referee};
use super::{Policy, Stamp, TIERS};
use crate::key::{Key, Link};

/// Blocks remembered: this many, or so many times those cached if that is more.
const REMEMBERED: usize = 1 << 16;
const REMEMBERED_PER_CACHED: usize = 4;
/// Evidence fades over so many blocks asked for, or so many times those cached if that is more.
const FADES_OVER: usize = 1 << 17;
const FADES_OVER_PER_CACHED: usize = 32;
/// Blocks between refreshes: few at first, so that learning starts soon.
const REFRESH_EVERY: std::ops::RangeInclusive<usize> = 64..=2048;

#[derive(Clone, Copy)]
struct Entry {
    stamp: Stamp,
    uses: u8,
    /// Whether no prompt has gone on past it. One that does is taken for the conversation's next turn.
    is_end: bool,
}

pub(super) struct History {
    policy: Policy,
    /// Counts requests.
    now: u64,
    entries: HashMap<u64, Entry>,
    /// How many entries have each stamp.
    waiting: BTreeMap<Stamp, usize>,
    hazards: Hazards,
    referees: [Referee; TIERS],
    refreshed_at: u64,
    blocks_since_refresh: usize,
}

impl History {
    pub(super) fn new(policy: Policy) -> Self {
        Self {
            policy,
            now: 0,
            entries: HashMap::default(),
            waiting: BTreeMap::new(),
            hazards: Hazards::new(),
            referees: Default::default(),
            refreshed_at: 0,
            blocks_since_refresh: 0,
        }
    }

    /// What keeping a block in a tier is worth. Of two that are worth the same, the older goes first.
    pub(super) fn worth(&self, tier: usize, stamp: Stamp) -> f32 {
        if self.referees[tier].favours_learning() {
            self.hazards.worth(stamp, self.now).0
        } else {
            0.0
        }
    }

    pub(super) fn fresh_stamp(&self) -> Stamp {
        Stamp { time: self.now, class: Class::default() }
    }

    pub(super) fn stamp_of(&self, key: &Key) -> Option<Stamp> {
        self.entries.get(&key.short()).map(|entry| entry.stamp)
    }

    /// Notes a request for a prompt's blocks, and returns their new stamps.
    pub(super) fn request(&mut self, links: &[Link], cached: [usize; TIERS]) -> Vec<Stamp> {
        if self.policy == Policy::Lru {
            return vec![Stamp::default(); links.len()];
        }
        let before = self.known_prefix(links);
        let runs = before.chunk_by(|a, b| a.stamp == b.stamp);
        let reused: Vec<_> = runs.map(|run| self.cohort(run[0].stamp, run.len())).collect();
        self.referees.iter_mut().for_each(|referee| referee.score(&reused, self.now));
        reused
            .iter()
            .for_each(|cohort| self.hazards.add_hits(cohort.stamp, self.now, cohort.blocks));
        self.now += 1;

        let (now, novel, last_turn) =
            (self.now, links.len() - before.len(), before.last().filter(|last| last.is_end));
        let entry = |depth: usize| {
            let earlier = before.get(depth).or(last_turn);
            let (uses, gap) = earlier.map_or((1, 0), |earlier| {
                (earlier.uses.saturating_add(1), now - earlier.stamp.time)
            });
            let is_end =
                depth + 1 == links.len() && before.get(depth).is_none_or(|entry| entry.is_end);
            Entry { stamp: Stamp { time: now, class: Class::new(uses, novel, gap) }, uses, is_end }
        };
        self.replace(links, (0..links.len()).map(entry), cached)
    }

    /// Notes blocks that were stored, and returns their stamps. Those that no request named, such as
    /// an answer's, are taken to be like the block before them.
    pub(super) fn offer(&mut self, links: &[Link], cached: [usize; TIERS]) -> Vec<Stamp> {
        let before = self.known_prefix(links);
        let Some(&last) = before.last() else { return self.request(links, cached) };
        let mut stamps: Vec<_> = before.iter().map(|entry| entry.stamp).collect();
        if before.len() < links.len() {
            let (links, stamp) =
                (&links[before.len() - 1..], Stamp { time: self.now, ..last.stamp });
            let entries = (0..links.len()).map(|index| Entry {
                stamp,
                uses: last.uses,
                is_end: index + 1 == links.len(),
            });
            stamps.pop();
            stamps.extend(self.replace(links, entries, cached));
        }
        stamps
    }

    fn known_prefix(&self, links: &[Link]) -> Vec<Entry> {
        links.iter().map_while(|link| self.entries.get(&link.key.short()).copied()).collect()
    }

    fn replace(
        &mut self,
        links: &[Link],
        entries: impl Iterator<Item = Entry>,
        cached: [usize; TIERS],
    ) -> Vec<Stamp> {
        let (mut stamps, mut ended) =
            (Vec::with_capacity(links.len()), Vec::with_capacity(links.len()));
        for (link, entry) in links.iter().zip(entries) {
            stamps.push(entry.stamp);
            ended.extend(self.entries.insert(link.key.short(), entry).map(|old| old.stamp));
        }
        for run in stamps.chunk_by(|a, b| a == b) {
            *self.waiting.entry(run[0]).or_default() += run.len();
        }
        for run in ended.chunk_by(|a, b| a == b) {
            self.stop_waiting(run[0], run.len());
        }
        self.blocks_since_refresh += links.len();
        let interval = (self.now as usize).clamp(*REFRESH_EVERY.start(), *REFRESH_EVERY.end());
        // A refresh reads all of `waiting`, and so is spread over as many blocks.
        if self.blocks_since_refresh >= interval.max(self.waiting.len()) {
            self.refresh(cached);
        }
        stamps
    }

    fn cohort(&self, stamp: Stamp, blocks: usize) -> Cohort {
        Cohort { stamp, blocks, least_worth: self.hazards.worth(stamp, self.now).1 }
    }

    fn stop_waiting(&mut self, stamp: Stamp, blocks: usize) {
        self.hazards.add_wait(stamp, self.refreshed_at, self.now, blocks);
        if let btree_map::Entry::Occupied(mut count) = self.waiting.entry(stamp) {
            *count.get_mut() -= blocks;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    fn refresh(&mut self, cached: [usize; TIERS]) {
        let most_cached = cached.into_iter().max().unwrap_or(0);
        for (&stamp, &blocks) in &self.waiting {
            self.hazards.add_wait(stamp, self.refreshed_at, self.now, blocks);
        }
        let memory = FADES_OVER.max(FADES_OVER_PER_CACHED * most_cached) as f32;
        self.hazards.refresh((-(self.blocks_since_refresh as f32) / memory).exp());
        (self.refreshed_at, self.blocks_since_refresh) = (self.now, 0);

        let newest_first = self.waiting.iter().rev();
        let by_age: Vec<_> =
            newest_first.clone().map(|(stamp, &blocks)| (self.now - stamp.time, blocks)).collect();
        let mut by_worth: Vec<_> = newest_first
            .map(|(&stamp, &blocks)| (self.hazards.worth(stamp, self.now).1, blocks))
            .collect();
        by_worth.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        for (referee, capacity) in self.referees.iter_mut().zip(cached) {
            referee.set_limits(&by_age, &by_worth, capacity);
        }
        self.forget_beyond(REMEMBERED.max(REMEMBERED_PER_CACHED * most_cached));
    }

    fn forget_beyond(&mut self, limit: usize) {
        if self.entries.len() <= limit + limit / 4 {
            return;
        }
        let mut excess = self.entries.len() - limit;
        while excess > 0
            && let Some((_, blocks)) = self.waiting.pop_first()
        {
            excess = excess.saturating_sub(blocks);
        }
        let oldest = self.waiting.first_key_value().map(|(&stamp, _)| stamp);
        self.entries.retain(|_, entry| oldest.is_some_and(|oldest| entry.stamp >= oldest));
    }
}
