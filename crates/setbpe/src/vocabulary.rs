use std::fmt;

use crate::rules::Rules;
use crate::saved::Saved;
use crate::{ABSENT, Bins, Error, MAX_VOCAB_SIZE};

/// Atoms and the merges over them. Merge number `r` makes token `atoms + r`.
///
/// A token sets some dimensions of a row, its support; the lowest of them is its anchor.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(try_from = "Saved", into = "Saved")]
pub struct Vocabulary {
    bins: Bins,
    merges: Vec<[u32; 2]>,
    /// By token: its own anchor, then that of the parent that does not share it.
    anchors: Vec<[u16; 2]>,
    rules: Rules,
}

impl Vocabulary {
    /// A vocabulary of given merges, each of two earlier tokens with disjoint supports.
    pub fn new(bins: Bins, merges: Vec<[u32; 2]>) -> Result<Self, Error> {
        let vocab_size = bins.atoms() + merges.len();
        if vocab_size > MAX_VOCAB_SIZE {
            return Err(Error::VocabTooLarge(vocab_size));
        }
        let anchors: Vec<u16> = bins.atom_dimensions().collect();
        check_merges(&merges, &anchors, bins.dimensions())?;
        let mut anchors: Vec<_> = anchors.into_iter().map(|anchor| [anchor; 2]).collect();
        for parents in &merges {
            let [left, right] = parents.map(|parent| anchors[parent as usize][0]);
            anchors.push([left.min(right), left.max(right)]);
        }
        let rules = Rules::new(&merges, bins.atoms() as u32);
        Ok(Self { bins, merges, anchors, rules })
    }

    /// The bins of each dimension.
    pub fn bins(&self) -> &Bins {
        &self.bins
    }

    /// The two parents of each token that is not an atom, in order.
    pub fn merges(&self) -> &[[u32; 2]] {
        &self.merges
    }

    /// Atoms plus merges. Tokens are the numbers below this.
    pub fn vocab_size(&self) -> usize {
        self.anchors.len()
    }

    /// The row that `tokens` spell, in any order. They must set every dimension, once.
    pub fn decode(&self, tokens: &[u32]) -> Result<Vec<i32>, Error> {
        self.decode_where(tokens, |_| true)
    }

    /// [`Self::decode`] for a row with absent cells: `tokens` must set just the `active` dimensions.
    pub fn decode_active(&self, tokens: &[u32], active: &[bool]) -> Result<Vec<i32>, Error> {
        self.check_row_length(active.len())?;
        self.decode_where(tokens, |dimension| active[dimension])
    }

    fn decode_where(
        &self,
        tokens: &[u32],
        is_active: impl Fn(usize) -> bool,
    ) -> Result<Vec<i32>, Error> {
        let mut row = vec![ABSENT; self.bins.dimensions()];
        for &token in tokens {
            if token as usize >= self.vocab_size() {
                return Err(Error::UnknownToken { token, vocab_size: self.vocab_size() });
            }
            self.spell(token, &mut row).map_err(|dimension| Error::Overlap { token, dimension })?;
        }
        match (0..row.len()).find(|&dimension| is_active(dimension) == (row[dimension] == ABSENT)) {
            Some(dimension) if is_active(dimension) => Err(Error::Uncovered { dimension }),
            Some(dimension) => Err(Error::Inactive { dimension }),
            None => Ok(row),
        }
    }

    /// Sets the token's cells, or returns a dimension that is set already.
    fn spell(&self, token: u32, row: &mut [i32]) -> Result<(), usize> {
        if let Some(rank) = (token as usize).checked_sub(self.bins.atoms()) {
            return self.merges[rank].iter().try_for_each(|&parent| self.spell(parent, row));
        }
        let dimension = usize::from(self.anchors[token as usize][0]);
        let cell = (token - self.bins.first_atoms()[dimension]) as i32;
        if std::mem::replace(&mut row[dimension], cell) == ABSENT { Ok(()) } else { Err(dimension) }
    }

    pub(crate) fn check_row_length(&self, found: usize) -> Result<(), Error> {
        let dimensions = self.bins.dimensions();
        if found == dimensions { Ok(()) } else { Err(Error::RowLength { found, dimensions }) }
    }

    pub(crate) fn parent_anchors(&self, token: u32) -> [u16; 2] {
        self.anchors[token as usize]
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.rules
    }
}

fn check_merges(
    merges: &[[u32; 2]],
    atom_dimensions: &[u16],
    dimensions: usize,
) -> Result<(), Error> {
    let atoms = atom_dimensions.len();
    let refuse = |rank: usize, reason| {
        Err(Error::BadMerge { rank, left: merges[rank][0], right: merges[rank][1], reason })
    };
    if let Some(rank) = (0..merges.len())
        .find(|&rank| merges[rank].iter().any(|&parent| parent as usize >= atoms + rank))
    {
        return refuse(rank, "uses a token that does not exist yet");
    }
    let mut sorted: Vec<_> =
        merges.iter().enumerate().map(|(rank, &[a, b])| ([a.min(b), a.max(b)], rank)).collect();
    sorted.sort_unstable();
    if let Some(twins) = sorted.windows(2).find(|twins| twins[0].0 == twins[1].0) {
        return refuse(twins[1].1, "repeats an earlier merge");
    }
    // Supports are checked 64 dimensions at a time, so that a token takes one word.
    for word in 0..dimensions.div_ceil(64) {
        let bit =
            |&dimension: &u16| u64::from(usize::from(dimension) / 64 == word) << (dimension % 64);
        let mut supports: Vec<u64> = Vec::with_capacity(merges.len());
        for (rank, parents) in merges.iter().enumerate() {
            let [left, right] = parents.map(|parent| {
                atom_dimensions
                    .get(parent as usize)
                    .map_or_else(|| supports[parent as usize - atoms], bit)
            });
            if left & right != 0 {
                return refuse(rank, "joins tokens that share a dimension");
            }
            supports.push(left | right);
        }
    }
    Ok(())
}

impl PartialEq for Vocabulary {
    fn eq(&self, other: &Self) -> bool {
        (&self.bins, &self.merges) == (&other.bins, &other.merges)
    }
}

impl Eq for Vocabulary {}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("bins", &self.bins.counts())
            .field("merges", &self.merges)
            .finish()
    }
}
