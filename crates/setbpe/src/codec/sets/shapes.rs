//! Which cells each token sets, counted from its root step.

use crate::temporal::{MAX_LOOKAHEAD, Temporal};
use crate::{Error, Vocabulary};

/// Cells in all tokens together. Trained codecs have a hundredth of this.
const MAX_CELLS: usize = 1 << 26;

#[derive(Clone, Copy, Debug)]
pub(in crate::codec) struct Cell {
    pub(in crate::codec) offset: u16,
    pub(in crate::codec) dimension: u16,
    pub(in crate::codec) value: i32,
}

/// Up to 64 dimensions of one step, as bits.
#[derive(Clone, Copy, Debug)]
pub(in crate::codec) struct Patch {
    /// Its word in a table of steps by words.
    pub(in crate::codec) word: u32,
    pub(in crate::codec) bits: u64,
}

#[derive(Clone, Debug)]
pub(in crate::codec) struct Shape {
    /// Both in order, so that the first cell is at the anchor.
    pub(in crate::codec) cells: Box<[Cell]>,
    pub(in crate::codec) patches: Box<[Patch]>,
    pub(in crate::codec) span: usize,
}

impl Shape {
    pub(in crate::codec) fn anchor(&self) -> usize {
        self.cells[0].dimension.into()
    }
}

/// The shape of every token but the escapes', or why a temporal rule is not sound.
pub(in crate::codec) fn of_tokens(
    spatial: &Vocabulary,
    temporal: &Temporal,
) -> Result<Vec<Shape>, Error> {
    let dimensions = spatial.bins().dimensions();
    let (mut shapes, mut total) = (Vec::<Shape>::new(), 0);
    let mut atoms = (0..).zip(spatial.bins().counts()).flat_map(|(dimension, &bins)| {
        (0..bins as i32).map(move |value| Cell { offset: 0, dimension, value })
    });
    let spatial_rules = spatial.merges().iter().map(|&[left, right]| [left, right, 0]);
    let mut rules = spatial_rules.chain(temporal.rules().iter().copied());
    for token in 0..spatial.vocab_size() + temporal.rules().len() {
        let mut cells = Vec::new();
        if let Some(atom) = atoms.next() {
            cells.push(atom);
        } else if let Some([left, right, offset]) = rules.next() {
            let later = shapes[right as usize]
                .cells
                .iter()
                .map(|cell| Cell { offset: cell.offset + offset as u16, ..*cell });
            cells.extend(shapes[left as usize].cells.iter().copied().chain(later));
            cells.sort_by_key(|cell| (cell.offset, cell.dimension));
            let overlaps = cells
                .windows(2)
                .any(|two| (two[0].offset, two[0].dimension) == (two[1].offset, two[1].dimension));
            if overlaps || usize::from(cells[cells.len() - 1].offset) >= MAX_LOOKAHEAD {
                let reason = "joins tokens that overlap in time, or that span too many steps";
                return Err(Error::BadMerge {
                    rank: token - spatial.bins().atoms(),
                    left,
                    right,
                    reason,
                });
            }
        }
        total += cells.len();
        if total > MAX_CELLS {
            return Err(Error::BadSetting(
                "the codec's tokens set more than 2^26 cells in all".into(),
            ));
        }
        let word = |cell: &Cell| {
            (usize::from(cell.offset) * dimensions.div_ceil(64) + usize::from(cell.dimension) / 64)
                as u32
        };
        let patch = |cells: &[Cell]| Patch {
            word: word(&cells[0]),
            bits: cells.iter().map(|cell| 1 << (cell.dimension % 64)).sum(),
        };
        let patches = cells.chunk_by(|a, b| word(a) == word(b)).map(patch).collect();
        shapes.push(Shape {
            span: usize::from(cells[cells.len() - 1].offset) + 1,
            cells: cells.into(),
            patches,
        });
    }
    Ok(shapes)
}
