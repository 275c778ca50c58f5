//! A source of rows of your own: here one that computes them.

use burn::tensor::Device;
use sparse_delta::{Attention, Entries, Error, RawFeatures, RowSource, Rows, Shape, Table};

const GENES: usize = 100;

/// In cell `c`, gene `g` attends to gene `g + c` alone.
struct Shifted;

impl RowSource for Shifted {
    fn shape(&self) -> Shape {
        Shape { cells: 10, genes: GENES, stored: 1 }
    }

    fn rows(&self, cell: usize, genes: &[usize]) -> Result<Rows<'_>, Error> {
        let columns = genes.iter().map(|gene| ((gene + cell) % GENES) as u32).collect();
        Ok(Rows::Requested(Entries::F32 { values: vec![1.0; genes.len()].into(), columns }))
    }
}

fn main() -> Result<(), Error> {
    let gene_numbers: Vec<_> = (0..GENES).map(|gene| gene as f32).collect();
    let features =
        RawFeatures::new(Attention::from_source(Shifted)?, Table::new(&gene_numbers, 1)?, 2)?;
    let shift = features.lookup(&[(2, 9)], &[40], &Device::flex())?.into_scalar::<f32>();
    assert_eq!(shift, 7.0);
    println!("from cell 2 to cell 9, gene 40's attention moves by {shift}");
    Ok(())
}
