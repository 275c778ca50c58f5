//! `inspect`.

use std::fmt::Write;

use anyhow::Result;
use indicatif::HumanBytes;
use kindling_cli::Report;
use serde_json::json;
use sparse_delta::{Access, Attention, FileLayout, Shape};

use crate::inputs::Cache;

pub(crate) fn run(cache: &Cache) -> Result<Report> {
    let valid_genes = Attention::open_within(&cache.path, cache.budget())?.valid_genes().len();
    let layout = FileLayout::of(&cache.path, cache.budget())?;
    let Shape { cells, genes, stored } = layout.shape;
    let mut text =
        format!("{cells} cells x {genes} genes ({valid_genes} valid) x {stored} entries\n");
    for dataset in &layout.datasets {
        let chunks = dataset
            .chunk
            .as_ref()
            .map_or("contiguous".into(), |chunk| format!("chunks of {chunk:?}"));
        let storage = [&[dataset.dtype.clone(), chunks][..], &dataset.filters].concat().join(", ");
        let access = match dataset.access {
            Access::InPlace => "used in place",
            Access::Copied => "copied row by row",
            Access::Inflated => "decoded chunk by chunk, on all threads",
            Access::Library => "decoded by the HDF5 library, on one thread",
        };
        writeln!(
            text,
            "{}: {storage}; {}; {access}",
            dataset.name,
            HumanBytes(dataset.stored_bytes)
        )?;
    }
    let [values, columns] = &layout.datasets;
    let wanted = values.batch_wanted_bytes + columns.batch_wanted_bytes;
    let touched = values.batch_touched_bytes + columns.batch_touched_bytes;
    write!(
        text,
        "With nothing cached, 48 pairs x {} genes read or decode about {} for {} of rows.\n{}",
        genes.min(1000),
        HumanBytes(touched),
        HumanBytes(wanted),
        match values.access.max(columns.access) {
            Access::InPlace => "This is the fastest layout.",
            _ => "`sparse-delta repack` writes a faster layout.",
        }
    )?;
    let mut object = json!(layout);
    object["valid_genes"] = valid_genes.into();
    Report::new(text, object)
}
