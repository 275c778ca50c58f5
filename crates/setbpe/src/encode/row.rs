//! Encodes one row, by looking up its pairs of tokens.
//!
//! Tokens arrive in ascending order, atoms first. On arrival each is looked up with all that are
//! present, and the children go to its anchor's line. An entry there holds for as long as its
//! partner's anchor has a lower token, so nothing needs erasing.

use std::cell::RefCell;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i32x8, u32x8};

use crate::rules::NO_TOKEN;
use crate::{ABSENT, Vocabulary};

const LANES: usize = 8;

type Lanes = [u32; LANES];

thread_local!(static SCRATCH: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) });

/// Writes the token at each anchor, or [`NO_TOKEN`].
pub(super) fn encode(vocabulary: &Vocabulary, cells: &[i32], by_anchor: &mut [u32]) {
    let line_len = cells.len().div_ceil(LANES);
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.resize((cells.len() + 1) * line_len, [NO_TOKEN; LANES]);
        let (tokens, lines) = scratch.split_at_mut(line_len);
        tokens[line_len - 1] = [NO_TOKEN; LANES];
        let atoms = cells.iter().zip(vocabulary.bins().first_atoms());
        for (token, (&cell, &first_atom)) in tokens.as_flattened_mut().iter_mut().zip(atoms) {
            *token = if cell == ABSENT { NO_TOKEN } else { first_atom + cell as u32 };
        }
        dispatch!(Level::new(), simd => merge_all(simd, vocabulary, tokens, lines));
        by_anchor.copy_from_slice(&tokens.as_flattened()[..cells.len()]);
    });
}

#[inline(always)]
fn merge_all<S: Simd>(simd: S, vocabulary: &Vocabulary, tokens: &mut [Lanes], lines: &mut [Lanes]) {
    let (dimensions, child_of) = (vocabulary.bins().dimensions(), vocabulary.rules().finder());
    for anchor in 1..dimensions {
        fill_line(tokens, lines, anchor, anchor, child_of);
    }
    let mut child = lowest_child(simd, tokens, lines, dimensions);
    while child != NO_TOKEN {
        let [kept, vacated] = vocabulary.parent_anchors(child).map(usize::from);
        // The older lines are searched while the new one's lookups are under way.
        tokens.as_flattened_mut()[kept] = NO_TOKEN;
        tokens.as_flattened_mut()[vacated] = NO_TOKEN;
        let among_older = lowest_child(simd, tokens, lines, dimensions);
        tokens.as_flattened_mut()[kept] = child;
        child = among_older.min(fill_line(tokens, lines, kept, dimensions, child_of));
    }
}

/// Looks up the token at `anchor` with those at the first `partners` anchors. Returns the lowest child.
#[inline(always)]
fn fill_line(
    tokens: &[Lanes],
    lines: &mut [Lanes],
    anchor: usize,
    partners: usize,
    child_of: impl Fn(u32, u32) -> u32,
) -> u32 {
    let (line, tokens) = (lines[anchor * tokens.len()..].as_flattened_mut(), tokens.as_flattened());
    let (token, mut lowest) = (tokens[anchor], NO_TOKEN);
    for (child, &partner) in line[..partners].iter_mut().zip(&tokens[..partners]) {
        *child = child_of(partner, token);
        lowest = lowest.min(*child);
    }
    lowest
}

/// The lowest child of two tokens that are present.
#[inline(always)]
fn lowest_child<S: Simd>(simd: S, tokens: &[Lanes], lines: &[Lanes], dimensions: usize) -> u32 {
    let none = u32x8::splat(simd, NO_TOKEN);
    let mut lowest = none;
    for (vector, partners) in tokens.iter().enumerate() {
        // As a signed number, a vacant anchor is under every token; as a partner it must be over.
        let partners: i32x8<S> = (u32x8::from_slice(simd, partners) & (NO_TOKEN >> 1)).bitcast();
        for (anchor, &token) in tokens.as_flattened()[..dimensions].iter().enumerate() {
            let line = u32x8::from_slice(simd, &lines[anchor * tokens.len() + vector]);
            lowest = lowest.min(partners.simd_lt(token.cast_signed()).select(line, none));
        }
    }
    lowest.reduce_min()
}
