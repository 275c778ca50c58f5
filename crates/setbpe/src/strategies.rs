//! Proptest strategies for this crate's inputs.

use std::ops::RangeInclusive;

use proptest::collection::vec;
use proptest::prelude::*;

use crate::{ABSENT, Bins, Records};

/// Up to `dimensions` dimensions of up to `bins` bins each.
pub fn bins(dimensions: usize, bins: u32) -> impl Strategy<Value = Bins> {
    vec(1..=bins, 1..=dimensions).prop_map(|counts| Bins::new(counts).expect("within the limits"))
}

/// A valid row, about a tenth of whose cells are absent.
pub fn row(bins: &Bins) -> impl Strategy<Value = Vec<i32>> + use<> {
    let cell = |&bins: &u32| prop_oneof![9 => 0..bins as i32, 1 => Just(ABSENT)];
    bins.counts().iter().map(cell).collect::<Vec<_>>().prop_map(|mut row| {
        if row.iter().all(|&cell| cell == ABSENT) {
            row[0] = 0;
        }
        row
    })
}

/// At least one row, with weights that tie, vanish and pass 32 bits.
pub fn records(bins: &Bins, rows: RangeInclusive<usize>) -> impl Strategy<Value = Records> + use<> {
    let weight =
        prop_oneof![30 => 1..4u64, 2 => Just(0), 1 => 65_534..65_538u64, 1 => 1..1u64 << 40];
    let bins = bins.clone();
    vec((row(&bins), weight), rows).prop_filter_map("no weight", move |rows| {
        let (rows, weights): (Vec<_>, _) = rows.into_iter().unzip();
        Records::weighted(&bins, rows.concat(), weights).ok()
    })
}
