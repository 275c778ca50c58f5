//! sparse-delta, on 3,000 genes of 120 entries and a table of width 96: files by cells, lookups by pairs.

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use burn::tensor::{Device, Tensor, TensorData};
use rand_mt::Mt;
use sparse_delta::{
    Attention, CacheWriter, DEFAULT_BUDGET, Entries, FileLayout, Normalization, RawFeatures,
    Sampler, Shape, Table, ValueType, prefetch, repack,
};

use super::Sweep;

const GENES: usize = 3000;
const STORED: usize = 120;
const WIDTH: usize = 96;
const TOP_K: usize = 20;

fn skewed(len: usize, seed: u32) -> Vec<f32> {
    let mut random = Mt::new(seed);
    (0..len).map(|_| (random.next_u32() as f32 / u32::MAX as f32).powi(32)).collect()
}

fn dense_cells() -> [Tensor<2>; 3] {
    [1, 2, 3].map(|seed| {
        Tensor::from_data(TensorData::new(skewed(GENES * GENES, seed), [GENES; 2]), &Device::flex())
    })
}

fn write(path: &Path, cells: usize, dense: &[Tensor<2>]) -> Result<()> {
    _ = fs::remove_file(path);
    let mut writer = CacheWriter::create(path, GENES, STORED, ValueType::F16)?;
    (0..cells).try_for_each(|cell| writer.push(&format!("c{cell}"), &dense[cell % dense.len()]))?;
    writer.set_pca_basis(&Table::new(&skewed(GENES * WIDTH, 0), WIDTH)?)?;
    Ok(writer.finish()?)
}

pub(super) fn write_cache(path: &Path, cells: usize) -> Result<()> {
    write(path, cells, &dense_cells())
}

pub(super) fn files(sweep: &mut Sweep<'_>) -> Result<()> {
    let (cells, dense, path, other) =
        (sweep.size(2, 10), dense_cells(), sweep.path("a.h5"), sweep.path("b.h5"));
    write(&path, cells, &dense)?;
    sweep.time("CacheWriter", || write(&other, cells, &dense))?;
    sweep.time("repack", || {
        _ = fs::remove_file(&other);
        repack(&path, &other, DEFAULT_BUDGET, |_| ControlFlow::Continue(()))
    })?;
    sweep.time("Attention::open", || Attention::open(&path))?;
    sweep.time("FileLayout::of", || FileLayout::of(&path, DEFAULT_BUDGET))?;
    sweep.time("Table::pca_basis", || Table::pca_basis(&path))?;

    let raw = RawFeatures::new(Attention::open(&path)?, Table::pca_basis(&path)?, TOP_K)?;
    let (settings, saved) =
        (Normalization { pairs: 20 * cells, ..Normalization::default() }, sweep.path("s.json"));
    let features = raw.clone().normalize(settings)?;
    features.save_statistics(&saved)?;
    sweep.time("normalize, on 20 pairs for each cell", || raw.clone().normalize(settings))?;
    sweep.time("save_statistics", || features.save_statistics(&saved))?;
    sweep.time("load_statistics", || raw.clone().load_statistics(&saved))?;
    let sampler = Sampler::new(raw.attention(), 32, 700, 0)?.shard(1, 2)?;
    sweep.time_plain("a Sampler's steps, one for each cell", || {
        sampler.steps(0..cells as u64).last()
    })?;
    sweep.time_plain("the same, prefetched", || prefetch(sampler.steps(0..cells as u64), 2).last())
}

pub(super) fn tensors(sweep: &mut Sweep<'_>) -> Result<()> {
    let (shape, device) = (Shape { cells: 20, genes: GENES, stored: STORED }, sweep.device.clone());
    let (len, mut random) = (shape.cells * GENES * STORED, Mt::new(9));
    let columns = (0..len).map(|_| random.next_u32() % GENES as u32).collect();
    let attention =
        Attention::from_arrays(shape, Entries::F32 { values: skewed(len, 4).into(), columns })?;

    let width = sweep.size(1, 100);
    let numbers = skewed(GENES * width, 0);
    let (table, tensor) = (
        Table::new(&numbers, width)?,
        Tensor::from_data(TensorData::new(numbers.clone(), [GENES, width]), &device),
    );
    sweep.time("Table::new, by width", || Table::new(&numbers, width))?;
    sweep.time("Table::from_tensor", || Table::from_tensor(&tensor))?;
    sweep.time_plain("Table::to_vec", || table.to_vec())?;

    let draw = Sampler::new(&attention, sweep.size(1, 32), 700, 0)?.draw(0);
    let raw = RawFeatures::new(attention, Table::new(&skewed(GENES * WIDTH, 0), WIDTH)?, TOP_K)?;
    let features = raw.clone().normalize(Normalization { pairs: 9, ..Normalization::default() })?;
    let selection = raw.select(&draw.pairs, &draw.genes)?;
    sweep.time("lookup of 700 genes, f32 in memory", || {
        features.lookup(&draw.pairs, &draw.genes, &device)
    })?;
    sweep.time("select", || raw.select(&draw.pairs, &draw.genes))?;
    sweep.time_plain("its columns and weights", || {
        (selection.columns(&device), selection.weights(&device))
    })?;
    let trained = Tensor::<2>::ones([GENES, WIDTH], &device.clone().autodiff()).require_grad();
    sweep.time("project, and its gradient", || {
        selection.project(&trained).map(|features| features.sum().backward())
    })
}
