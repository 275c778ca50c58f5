//! The selection as it is defined, on dense rows.

use sparse_delta::{Entries, Shape};

fn dense_row(shape: Shape, entries: &Entries<'_>, cell: usize, gene: usize) -> Vec<f32> {
    let mut row = vec![0.0; shape.genes];
    for at in ((cell * shape.genes + gene) * shape.stored..).take(shape.stored) {
        let (value, column) = match entries {
            Entries::F16 { values, columns } => (values[at].to_f32(), columns[at] as usize),
            Entries::F32 { values, columns } => (values[at], columns[at] as usize),
        };
        if value != 0.0 {
            row[column] = value;
        }
    }
    row
}

/// Target minus source, with all but the `top_k` largest set to zero.
pub(crate) fn differences(
    shape: Shape,
    entries: &Entries<'_>,
    pair: (usize, usize),
    gene: usize,
    top_k: usize,
) -> Vec<f32> {
    let [source, target] = [pair.0, pair.1].map(|cell| dense_row(shape, entries, cell, gene));
    let mut differences: Vec<f32> =
        target.iter().zip(source).map(|(target, source)| target - source).collect();
    let mut columns: Vec<_> = (0..shape.genes).collect();
    columns.sort_by(|&a, &b| differences[b].abs().total_cmp(&differences[a].abs()));
    columns[top_k..].iter().for_each(|&column| differences[column] = 0.0);
    differences
}
