//! Which chunks of a plane the file holds.

use super::plane::{Places, Plane};
use super::raw;

impl Plane {
    pub(super) fn has_all_chunks(&self, cell: usize) -> bool {
        self.cell_chunks(cell).all(|has| has)
    }

    pub(super) fn has_any_chunk(&self, cell: usize) -> bool {
        self.cell_chunks(cell).any(|has| has)
    }

    /// How many entries of a row are in the file, or `None` if some come after a missing chunk.
    pub(super) fn leading_entries(&self, cell: usize, gene: usize) -> Option<usize> {
        let mut chunks = self.row_chunks(cell, gene);
        let leading = chunks.by_ref().take_while(|&has| has).count();
        chunks.all(|has| !has).then(|| self.sizes[2].min(leading * self.entries_apart()))
    }

    /// Whether the file holds a chunk that only a write to this cell can have made.
    pub(super) fn has_own_chunks(&self, cell: usize) -> bool {
        self.chunk.is_some_and(|chunk| chunk[0] == 1)
            && self.fill.is_allocated_by_writes
            && self.has_any_chunk(cell)
    }

    /// Whether the file has a place for this element.
    fn has_element(&self, element: [usize; 3]) -> bool {
        let Some(chunk) = self.chunk else {
            return matches!(self.places, Places::Contiguous(_)) || self.dataset.storage_size() > 0;
        };
        let at = std::array::from_fn(|axis| element[axis] / chunk[axis]);
        match &self.places {
            Places::Chunks(places) => places[self.number(at)].is_some(),
            _ => raw::has_chunk(&self.dataset, std::array::from_fn(|axis| at[axis] * chunk[axis])),
        }
    }

    /// Whether a block is a chunk that was never written.
    pub(super) fn lacks_block(&self, at: [usize; 3]) -> bool {
        matches!(&self.places, Places::Chunks(places) if places[self.number(at)].is_none())
    }

    /// For each chunk with a part of the cell, whether the file holds it.
    fn cell_chunks(&self, cell: usize) -> impl Iterator<Item = bool> {
        let genes_apart = self.chunk.map_or(self.sizes[1], |chunk| chunk[1]);
        (0..self.sizes[1]).step_by(genes_apart).flat_map(move |gene| self.row_chunks(cell, gene))
    }

    /// For each chunk along a row, whether the file holds it.
    fn row_chunks(&self, cell: usize, gene: usize) -> impl Iterator<Item = bool> {
        let firsts = (0..self.sizes[2]).step_by(self.entries_apart());
        firsts.map(move |entry| self.has_element([cell, gene, entry]))
    }

    fn entries_apart(&self) -> usize {
        self.chunk.map_or(self.sizes[2], |chunk| chunk[2])
    }
}
