use std::path::{Path, PathBuf};

use anyhow::Result;
use burn::tensor::{Device, Tensor};
use rand_mt::Mt;
use sparse_delta::{Attention, DEFAULT_TOP_K, Features, Normalization, RawFeatures, Table};

use crate::measure::{Figure, Target, median, on_threads, seconds};
use crate::setup::{Setup, read_npy};

#[derive(serde::Deserialize)]
struct Reference {
    open: f64,
}

/// The time of a lookup by name, of fresh random pairs and genes.
fn lookup(features: &Features, pairs: usize, genes: usize) -> f64 {
    let (attention, device, mut random) = (features.raw().attention(), Device::flex(), Mt::new(0));
    let names = attention.cell_names();
    median(21, || {
        let mut cell = || &names[random.next_u32() as usize % names.len()];
        let pairs: Vec<_> = (0..pairs).map(|_| (cell(), cell())).collect();
        let mut shuffled: Vec<_> = (0..attention.shape().genes).collect();
        shuffled.sort_by_cached_key(|_| random.next_u32());
        seconds(|| {
            features.lookup(&pairs, &shuffled[..genes], &device).expect("the workload is valid")
        })
    })
}

pub(crate) fn usual_workload(setup: &Setup) -> Result<PathBuf> {
    setup.workload("attention", |out| setup.script("make_attention.py", &[&out.join("cache.h5")]))
}

/// Ours on one thread and numba's by turns, as the machine's speed drifts. Each gives its median.
fn beside_numba(setup: &Setup, features: &Features, files: &[&Path]) -> Result<[f64; 2]> {
    let top_k = features.raw().top_k().to_string();
    let mut arguments: Vec<&dyn AsRef<std::ffi::OsStr>> = vec![&top_k];
    arguments.extend(files.iter().map(|file| file as &dyn AsRef<std::ffi::OsStr>));
    let mut rounds = Vec::new();
    for _ in 0..3 {
        let numba = setup.script("numba_top.py", &arguments)?.trim().parse::<f64>()? / 1e3;
        rounds.push([on_threads(1, || lookup(features, 48, 1000)), numba]);
    }
    rounds.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    Ok(rounds[1])
}

/// Rows and sizes that the kernel was not tuned to.
pub(crate) fn other_sizes(setup: &Setup) -> Result<()> {
    let usual = usual_workload(setup)?;
    let derived = |name: &str| {
        setup.workload(name, |out| {
            setup.script(
                "derive_attention.py",
                &[&usual.join("cache.h5"), &out.join("cache.h5"), &name],
            )
        })
    };
    let made = |name, [cells, genes, stored]: [&str; 3]| {
        setup.workload(name, |out| {
            setup.script(
                "make_attention.py",
                &[
                    &out.join("cache.h5"),
                    &"--cells",
                    &cells,
                    &"--genes",
                    &genes,
                    &"--stored",
                    &stored,
                ],
            )
        })
    };
    for (name, folder, top_k) in [
        ("unsorted rows", derived("unsorted")?, 30),
        ("signed rows", derived("signed")?, 30),
        ("k of 5", usual.clone(), 5),
        ("k of 100", usual.clone(), 100),
        ("K of 50", made("attention-50", ["96", "5000", "50"])?, 30),
        ("K of 1,000", made("attention-1000", ["32", "5000", "1000"])?, 30),
        ("20,000 genes", made("attention-20000", ["16", "20000", "300"])?, 30),
    ] {
        let (cache, embeddings) = (folder.join("cache.h5"), folder.join("cache.table.npy"));
        let wide = Table::new(&read_npy(&embeddings)?, 512)?;
        for (table, files) in
            [(wide, &[&*cache, &embeddings][..]), (Table::pca_basis(&cache)?, &[&cache])]
        {
            let (width, raw) =
                (table.width(), RawFeatures::new(Attention::open(&cache)?, table, top_k)?);
            let features =
                raw.normalize(Normalization { pairs: 10, ..Normalization::default() })?;
            let [ours, numba] = beside_numba(setup, &features, files)?;
            Figure::time(&format!("{name}, width {width}, one thread"), ours).beside(
                "numba",
                numba,
                Target::None,
            );
        }
    }
    Ok(())
}

/// A step with a trainable table: the product and its gradient, beside burn's plain operations.
fn training(features: &RawFeatures) -> Result<()> {
    let (device, draw) = (
        Device::flex().autodiff(),
        sparse_delta::Sampler::new(features.attention(), 48, 1000, 0)?.draw(0),
    );
    let (selection, width) = (features.select(&draw.pairs, &draw.genes)?, features.table().width());
    let table = Tensor::<2>::ones([features.table().genes(), width], &device).require_grad();
    let ours = median(5, || {
        seconds(|| selection.project(&table).map(|features| features.sum().backward()))
    });
    let plain = || {
        let rows = table.clone().select(0, selection.columns(&device).flatten(0, 2));
        let weighted = rows.reshape([48, 1000, features.top_k(), width])
            * selection.weights(&device).unsqueeze_dim(3);
        weighted.sum_dim(2).sum().backward()
    };
    Figure::time("a trainable table, forward and backward, all threads", ours).beside(
        "burn's plain operations",
        median(1, || seconds(plain)),
        Target::None,
    );
    Ok(())
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let folder = usual_workload(setup)?;
    let (cache, embeddings) = (folder.join("cache.h5"), folder.join("cache.table.npy"));
    let open = |table| {
        RawFeatures::new(Attention::open(&cache)?, table, DEFAULT_TOP_K)?
            .normalize(Normalization::default())
    };
    let embedding_values = read_npy(&embeddings)?;

    let widths = [
        (Table::new(&embedding_values, 512)?, &[&*cache, &embeddings][..]),
        (Table::pca_basis(&cache)?, &[&cache]),
    ];
    for (table, files) in widths {
        let (width, features) = (table.width(), open(table)?);
        let ([one, numba], two) =
            (beside_numba(setup, &features, files)?, on_threads(2, || lookup(&features, 48, 1000)));
        Figure::time(&format!("lookup, 48 x 1,000, width {width}, one thread"), one)
            .charted(if width == 512 {
                crate::chart::WIDE_LOOKUP
            } else {
                crate::chart::NARROW_LOOKUP
            })
            .beside("numba", numba, Target::Times(3.0));
        Figure::time("the same on two threads", two).beside("one thread", one, Target::Times(1.7));
        for (pairs, genes) in [(1, 10), (1, 1000), (1, 5000), (512, 10)] {
            Figure::time(
                &format!("lookup, {pairs} x {genes}, all threads"),
                lookup(&features, pairs, genes),
            );
        }
        training(features.raw())?;
    }

    let reference: Option<Reference> = setup.reference("sparse-delta", &[&cache, &embeddings])?;
    let opening = median(3, || seconds(|| open(Table::new(&embedding_values, 512)?)));
    Figure::time("open with statistics, width 512, all threads", opening).beside(
        "reference",
        reference.map(|times| times.open),
        Target::Times(25.0),
    );
    Ok(())
}
