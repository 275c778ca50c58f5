use anyhow::Result;
use burn::tensor::Device;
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

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let folder = setup
        .workload("attention", |out| setup.script("make_attention.py", &[&out.join("cache.h5")]))?;
    let (cache, embeddings) = (folder.join("cache.h5"), folder.join("cache.table.npy"));
    let open = |table| {
        RawFeatures::new(Attention::open(&cache)?, table, DEFAULT_TOP_K)?
            .normalize(Normalization::default())
    };
    let embedding_values = read_npy(&embeddings)?;

    let widths = [
        (Table::new(&embedding_values, 512)?, Some(&embeddings), 2.5),
        (Table::pca_basis(&cache)?, None, 3.0),
    ];
    for (table, table_file, target) in widths {
        let (width, features) = (table.width(), open(table)?);
        let numba = match table_file {
            Some(file) => setup.script("numba_lookup.py", &[&cache, file])?,
            None => setup.script("numba_lookup.py", &[&cache])?,
        };
        let numba = numba.trim().trim_end_matches(" ms").parse::<f64>()? / 1e3;
        let [one, two] = [1, 2].map(|threads| on_threads(threads, || lookup(&features, 48, 1000)));
        Figure::time(&format!("lookup, 48 x 1,000, width {width}, one thread"), one).beside(
            "numba",
            numba,
            Target::Times(target),
        );
        Figure::time("the same on two threads", two).beside("one thread", one, Target::Times(1.7));
        for (pairs, genes) in [(1, 10), (1, 5000), (512, 10)] {
            Figure::time(
                &format!("lookup, {pairs} x {genes}, all threads"),
                lookup(&features, pairs, genes),
            );
        }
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
