use crate::Error;

/// The cell of a dimension that a row does not have.
pub const ABSENT: i32 = -1;
/// The most dimensions in a row.
pub const MAX_DIMENSIONS: usize = 1024;
/// The most bins in a dimension.
pub const MAX_BINS: u32 = 1 << 16;
/// The most tokens in a vocabulary, atoms included.
pub const MAX_VOCAB_SIZE: usize = 1 << 24;

/// How many cells each dimension of an action has.
///
/// Each cell is an atom: the token whose id is the cell plus the bins of all earlier dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bins {
    counts: Vec<u32>,
    first_atoms: Vec<u32>,
    atoms: usize,
}

impl Bins {
    /// One count for each dimension.
    pub fn new(counts: impl Into<Vec<u32>>) -> Result<Self, Error> {
        let counts = counts.into();
        if !(1..=MAX_DIMENSIONS).contains(&counts.len()) {
            return Err(Error::DimensionCount(counts.len()));
        }
        let (mut first_atoms, mut atoms) = (Vec::new(), 0);
        for (dimension, &bins) in counts.iter().enumerate() {
            if !(1..=MAX_BINS).contains(&bins) {
                return Err(Error::BinCount { dimension, bins });
            }
            first_atoms.push(atoms as u32);
            atoms += bins as usize;
        }
        if atoms > MAX_VOCAB_SIZE {
            return Err(Error::VocabTooLarge(atoms));
        }
        Ok(Self { counts, first_atoms, atoms })
    }

    /// The count of each dimension.
    pub fn counts(&self) -> &[u32] {
        &self.counts
    }

    /// Cells in a row.
    pub fn dimensions(&self) -> usize {
        self.counts.len()
    }

    /// Bins in all dimensions, which is the smallest vocabulary size.
    pub fn atoms(&self) -> usize {
        self.atoms
    }

    /// The id of each dimension's cell 0.
    pub(crate) fn first_atoms(&self) -> &[u32] {
        &self.first_atoms
    }

    /// The dimension of each atom, by id.
    pub(crate) fn atom_dimensions(&self) -> impl Iterator<Item = u16> {
        (0..)
            .zip(&self.counts)
            .flat_map(|(dimension, &bins)| std::iter::repeat_n(dimension, bins as usize))
    }

    /// The number of rows in `cells`, once all of them are known to be valid.
    pub(crate) fn check_rows(&self, cells: &[i32]) -> Result<usize, Error> {
        let dimensions = self.dimensions();
        if !cells.len().is_multiple_of(dimensions) {
            return Err(Error::RaggedRows { cells: cells.len(), dimensions });
        }
        for (row, cells) in cells.chunks_exact(dimensions).enumerate() {
            let mut any_present = false;
            for (dimension, (&cell, &bins)) in cells.iter().zip(&self.counts).enumerate() {
                if cell < ABSENT || cell >= bins as i32 {
                    return Err(Error::CellOutOfRange { row, dimension, cell, bins });
                }
                any_present |= cell != ABSENT;
            }
            if !any_present {
                return Err(Error::EmptyRow { row });
            }
        }
        Ok(cells.len() / dimensions)
    }
}
