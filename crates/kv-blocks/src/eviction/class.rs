//! What the policy knows about a block: three traits of its last use.

/// The values that each trait takes.
pub(super) const LEVELS: [usize; 3] = [5, 4, 8];
pub(super) const CLASSES: usize = LEVELS[0] * LEVELS[1] * LEVELS[2];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Class(u8);

impl Class {
    /// - `uses`: prompts that had the block, or that led up to it in the same conversation.
    /// - `novel`: blocks in its last prompt that had not been seen before.
    /// - `gap`: requests between its last two uses, or 0 if it has had one.
    pub(super) fn new(uses: u8, novel: usize, gap: u64) -> Self {
        let by_uses = (2 * u32::from(uses.max(1)) - 1).ilog2() as usize;
        let by_novelty = novel.max(1).ilog(4) as usize;
        let by_gap = gap.checked_ilog(4).map_or(0, |log| log as usize + 1);
        let levels = [by_uses, by_novelty, by_gap].into_iter().zip(LEVELS);
        Self(levels.fold(0, |index, (level, levels)| index * levels + level.min(levels - 1)) as u8)
    }

    pub(super) fn index(self) -> usize {
        self.0.into()
    }

    /// Its value of one trait.
    pub(super) fn level(self, of_trait: usize) -> usize {
        self.index() / LEVELS[of_trait + 1..].iter().product::<usize>() % LEVELS[of_trait]
    }
}
