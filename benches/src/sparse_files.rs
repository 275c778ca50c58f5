//! A batch from a file of 384 cells that has just been opened: from a cold disk, and compressed.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use burn::tensor::Device;
use sparse_delta::{Attention, DEFAULT_BUDGET, DEFAULT_TOP_K, RawFeatures, Sampler, Table};

use crate::measure::{Figure, Target, medians, memory_bytes, on_threads, seconds};
use crate::setup::{Setup, read_npy};

const COLD_BUDGET: usize = 256 << 20;

#[derive(serde::Deserialize)]
struct Reference {
    seconds: f64,
    read_bytes: f64,
    peak_bytes: f64,
}

fn bytes_read() -> Result<f64> {
    let counts = std::fs::read_to_string("/proc/self/io")?;
    Ok(counts
        .lines()
        .find_map(|line| line.strip_prefix("read_bytes: "))
        .context("no read_bytes")?
        .parse()?)
}

/// The median seconds, and bytes from the disk.
fn first_batch(
    cache: &Path,
    table: &Table,
    budget: usize,
    genes: usize,
    is_cold: bool,
) -> [f64; 2] {
    let mut step = 0;
    let mut batch = || {
        if is_cold {
            let mut forget = Command::new("dd");
            forget
                .args(["iflag=nocache", "count=0", "status=none"])
                .stdin(std::fs::File::open(cache)?);
            ensure!(forget.status()?.success(), "dd cannot empty the page cache");
        }
        let features =
            RawFeatures::new(Attention::open_within(cache, budget)?, table.clone(), DEFAULT_TOP_K)?;
        let (draw, before) =
            (Sampler::new(features.attention(), 48, genes, 0)?.draw(step), bytes_read()?);
        step += 1;
        let time = seconds(|| {
            features
                .lookup(&draw.pairs, &draw.genes, &Device::flex())
                .expect("the workload is valid")
        });
        Ok([time, bytes_read()? - before])
    };
    on_threads(2, || medians(5, || batch().expect("the workload can be read")))
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let usual = crate::sparse_delta::usual_workload(setup)?;
    let embeddings = usual.join("cache.table.npy");
    let table = Table::new(&read_npy(&embeddings)?, 512)?;
    let file = |kind: &str| {
        let derive = |out: &Path| {
            setup.script(
                "derive_attention.py",
                &[&usual.join("cache.h5"), &out.join("cache.h5"), &kind],
            )
        };
        let cache = setup.workload(&format!("attention-{kind}"), derive)?.join("cache.h5");
        // Pages that are not written yet cannot be dropped.
        std::fs::File::open(&cache)?.sync_all()?;
        anyhow::Ok(cache)
    };

    // First, so that the peak is its own.
    let plain = file("plain")?;
    let [time, read] = first_batch(&plain, &table, COLD_BUDGET, 1000, true);
    let reference: Option<Reference> =
        setup.reference("sparse-batch", &[&plain, &embeddings, &"cold"])?;
    let figure = |of: fn(&Reference) -> f64| reference.as_ref().map(of);
    Figure::time("cold, 2.3 GB within 256 MiB: a batch", time).beside(
        "reference",
        figure(|of| of.seconds),
        Target::None,
    );
    Figure::memory("read from the disk", read).beside(
        "reference",
        figure(|of| of.read_bytes),
        Target::None,
    );
    Figure::memory("peak memory", memory_bytes("VmHWM").context("no VmHWM")?).beside(
        "reference",
        figure(|of| of.peak_bytes),
        Target::None,
    );
    let [time, read] = first_batch(&plain, &table, COLD_BUDGET, 50, true);
    Figure::time("the same for 50 genes", time);
    Figure::memory("read from the disk", read);

    for kind in ["plain", "gzip", "lzf"] {
        let cache = file(kind)?;
        std::io::copy(&mut std::fs::File::open(&cache)?, &mut std::io::sink())?;
        let reference: Option<Reference> =
            setup.reference("sparse-batch", &[&cache, &embeddings, &"warm"])?;
        let [time, _] = first_batch(&cache, &table, DEFAULT_BUDGET, 1000, false);
        Figure::time(&format!("{kind}, warm page cache: a first batch, two threads"), time)
            .charted((kind == "gzip").then_some(crate::chart::GZIP))
            .beside("reference", reference.map(|of| of.seconds), Target::Times(10.0));
    }
    Ok(())
}
