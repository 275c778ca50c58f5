//! sparse-delta.

use std::path::Path;

use anyhow::Result;
use burn::tensor::Device;
use hdf5::types::VarLenUnicode;
use rand_mt::Mt;
use sparse_delta::{Attention, DEFAULT_TOP_K, Normalization, RawFeatures, Shape, Table, f16};

use super::{heading, progress, result, timed};

pub(crate) fn run(file: Option<&Path>) -> Result<()> {
    heading("sparse-delta");
    let folder = tempfile::tempdir()?;
    let generated = folder.path().join("attention.h5");
    if file.is_none() {
        progress("writing an HDF5 file of random attention");
        generate(&generated)?;
    }
    let path = file.unwrap_or(&generated);
    let (attention, table) = (Attention::open(path)?, Table::pca_basis(path)?);
    let Shape { cells, genes, stored } = attention.shape();
    result("attention", format_args!("{cells} cells x {genes} genes x {stored} entries"));

    progress("measuring the features on 2,000 pairs");
    let (raw, mut subset) = (
        RawFeatures::new(attention.clone(), table, DEFAULT_TOP_K.min(genes))?,
        attention.valid_genes(),
    );
    let (features, measuring) = timed(|| raw.normalize(Normalization::default()));
    let features = features?;
    result("statistics", format_args!("in {measuring:.0?}"));

    let mut random = Mt::new(1);
    let mut cell = || random.next_u32() as usize % cells;
    let pairs: Vec<_> = (0..48).map(|_| (cell(), cell())).collect();
    subset.truncate(1000);
    let (batch, looking_up) = timed(|| features.lookup(&pairs, &subset, &Device::flex()));
    let batch = batch?;
    result("a batch", format_args!("{:?} in {looking_up:.1?}", batch.dims()));
    let (variance, mean) = batch.flatten::<1>(0, 2).var_mean_bias(0);
    result(
        "its values",
        format_args!(
            "mean {:.2}, standard deviation {:.2}",
            mean.into_scalar::<f32>(),
            variance.into_scalar::<f32>().sqrt()
        ),
    );
    Ok(())
}

fn generate(path: &Path) -> Result<()> {
    let shape @ [cells, genes, stored] = [24, 2000, 300];
    let mut random = Mt::new(0);
    let mut uniform = || random.next_u32() as f32 / u32::MAX as f32;
    let entries = 0..cells * genes * stored;
    let values: Vec<_> = entries
        .clone()
        .map(|at| f16::from_f32((0.5 + uniform()) / (20 + at % stored) as f32))
        .collect();
    // Each entry has one of two columns, so that half of any two cells' columns are the same.
    let column = |at: usize, second: bool| {
        (at / stored % genes + at % stored * 2 + usize::from(second)) % genes
    };
    let columns: Vec<_> = entries.map(|at| column(at, uniform() > 0.5) as i16).collect();
    let basis: Vec<_> = (0..genes * 64).map(|_| uniform() - 0.5).collect();
    let names = (0..cells)
        .map(|cell| format!("cell{cell}").parse())
        .collect::<Result<Vec<VarLenUnicode>, _>>()?;

    let file = hdf5::File::create(path)?;
    file.new_dataset::<f16>().shape(shape).create("attn_values")?.write_raw(&values)?;
    file.new_dataset::<i16>().shape(shape).create("attn_indices")?.write_raw(&columns)?;
    file.new_dataset::<f32>().shape([genes, 64]).create("pca_basis")?.write_raw(&basis)?;
    file.new_dataset_builder().with_data(&names).create("cell_names")?;
    Ok(())
}
