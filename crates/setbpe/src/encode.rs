//! Applies the lowest-ranked rule whose two tokens are present, until none is.

use std::cell::RefCell;

use crate::rules::{Rule, Rules};
use crate::{ABSENT, Bins, Error, Vocabulary};

/// The tokens of many rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenRows {
    tokens: Vec<u32>,
    ends: Vec<usize>,
}

impl TokenRows {
    /// All tokens, row after row.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Each row's tokens.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let start = |row: usize| row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        self.ends.iter().enumerate().map(move |(row, &end)| &self.tokens[start(row)..end])
    }
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl Vocabulary {
    /// The tokens of one row, in the order of their anchors.
    pub fn encode(&self, row: &[i32]) -> Result<Vec<u32>, Error> {
        self.check_row_length(row.len())?;
        self.bins().check_rows(row)?;
        let mut tokens = Vec::with_capacity(row.len());
        SCRATCH
            .with_borrow_mut(|scratch| scratch.encode(self.bins(), self.rules(), row, &mut tokens));
        Ok(tokens)
    }

    /// The tokens of every row in `cells`, which holds them one after another.
    pub fn encode_rows(&self, cells: &[i32]) -> Result<TokenRows, Error> {
        let rows = self.bins().check_rows(cells)?;
        let mut out =
            TokenRows { tokens: Vec::with_capacity(rows), ends: Vec::with_capacity(rows) };
        SCRATCH.with_borrow_mut(|scratch| {
            for row in cells.chunks_exact(self.bins().dimensions()) {
                scratch.encode(self.bins(), self.rules(), row, &mut out.tokens);
                out.ends.push(out.tokens.len());
            }
        });
        Ok(out)
    }
}

#[derive(Default)]
struct Scratch {
    /// The row's tokens with their anchors, in the order of those.
    present: Vec<(usize, u32)>,
    /// Rules whose parents are both present.
    applicable: Vec<Rule>,
}

impl Scratch {
    /// Lists are filtered by writing every item and advancing past those that stay: no branches.
    fn encode(&mut self, bins: &Bins, rules: &Rules, row: &[i32], out: &mut Vec<u32>) {
        self.present.resize(row.len(), (0, 0));
        self.applicable.resize(row.len() * (row.len() + 1) / 2, Rule::NONE);
        let (present, applicable) = (&mut self.present[..], &mut self.applicable[..]);

        let (mut tokens, mut listed, mut best) = (0, 0, Rule::NONE);
        for (anchor, (&cell, &first_atom)) in row.iter().zip(bins.first_atoms()).enumerate() {
            if cell == ABSENT {
                continue;
            }
            let atom = first_atom + cell as u32;
            for &(_, earlier) in &present[..tokens] {
                let rule = rules.get(earlier, atom);
                applicable[listed] = rule;
                listed += usize::from(rule != Rule::NONE);
                best = best.min(rule);
            }
            present[tokens] = (anchor, atom);
            tokens += 1;
        }

        while best != Rule::NONE {
            let (child, [kept_anchor, gone_anchor]) = (best.child(), best.anchors());
            let is_parent = |anchor| (anchor == kept_anchor) | (anchor == gone_anchor);
            best = Rule::NONE;
            for index in 0..std::mem::take(&mut listed) {
                let rule = applicable[index];
                let stale = is_parent(rule.anchors()[0]) | is_parent(rule.anchors()[1]);
                applicable[listed] = rule;
                listed += usize::from(!stale);
                best = best.min(std::hint::select_unpredictable(stale, Rule::NONE, rule));
            }
            for index in 0..std::mem::take(&mut tokens) {
                let (anchor, token) = present[index];
                present[tokens] =
                    (anchor, std::hint::select_unpredictable(anchor == kept_anchor, child, token));
                tokens += usize::from(anchor != gone_anchor);
            }
            for &(_, token) in &present[..tokens] {
                let rule = rules.get(token, child);
                applicable[listed] = rule;
                listed += usize::from(rule != Rule::NONE);
                best = best.min(rule);
            }
        }
        out.extend(present[..tokens].iter().map(|&(_, token)| token));
    }
}
