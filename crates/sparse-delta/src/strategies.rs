//! Proptest strategies for this crate's inputs.

use half::f16;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{Entries, Shape};

/// Shapes of up to these sizes.
pub fn shape(largest: Shape) -> impl Strategy<Value = Shape> {
    (1..=largest.cells, 1..=largest.genes, 1..=largest.stored)
        .prop_map(|(cells, genes, stored)| Shape { cells, genes, stored })
}

/// Valid entries in either form. Columns repeat; by turns, values tie, nearly tie, are padding, are
/// subnormal or are negative.
pub fn entries(shape: Shape) -> impl Strategy<Value = Entries<'static>> {
    let value = prop_oneof![
        Just((1e-3..1f32).prop_map(|x| x * x * x).boxed()),
        Just((1..6u8).prop_map(|n| f32::from(n) / 8.0).boxed()),
        Just(prop_oneof![0.25..0.2501f32, 1e-7..1e-4f32].boxed()),
        Just(prop_oneof![Just(0.0), Just(-0.0), -4.0..4f32].boxed()),
    ];
    let len = shape.cells * shape.genes * shape.stored;
    let values = value.prop_flat_map(move |value| vec(value, len));
    (values, vec(0..shape.genes as u32, len), any::<bool>()).no_shrink().prop_map(
        move |(values, columns, narrow)| {
            if narrow && shape.genes <= 1 << 16 {
                let columns = columns.into_iter().map(|column| column as u16).collect();
                Entries::F16 { values: values.into_iter().map(f16::from_f32).collect(), columns }
            } else {
                Entries::F32 { values: values.into(), columns: columns.into() }
            }
        },
    )
}
