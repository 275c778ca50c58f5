use std::path::PathBuf;

use anyhow::{Result, ensure};
use setbpe::{Bins, Records, train};

use crate::measure::{Figure, Target, median, memory_bytes, on_threads, seconds};
use crate::setup::{Setup, read_npy};

const ARM_BINS: [u32; 7] = [17, 17, 17, 41, 41, 41, 2];

#[derive(serde::Deserialize)]
pub(crate) struct Reference {
    pub(crate) seconds: f64,
    peak_bytes: f64,
    merges: Vec<[u32; 2]>,
}

/// The folder of so many records, their bins, and how the reference does on them.
pub(crate) fn workload(
    setup: &Setup,
    rows: usize,
    arms: usize,
) -> Result<(PathBuf, Bins, Option<Reference>)> {
    let folder = setup.workload(&format!("records-{rows}"), |out| {
        setup.script(
            "make_records.py",
            &[&out, &format!("--records={rows}"), &format!("--arms={arms}")],
        )
    })?;
    let bins = Bins::new(ARM_BINS.repeat(arms))?;
    let counts: Vec<_> = bins.counts().iter().map(u32::to_string).collect();
    let reference = setup.reference("setbpe", &[&folder, &counts.join(",")])?;
    Ok((folder, bins, reference))
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    for (rows, arms) in [(200_000, 1), (1_000_000, 2)] {
        let (folder, bins, reference) = workload(setup, rows, arms)?;
        let reference = reference.as_ref();

        let cells: Vec<i32> = read_npy(&folder.join("codes.npy"))?;
        let weights: Vec<_> =
            read_npy(&folder.join("weights.npy"))?.into_iter().map(i64::cast_unsigned).collect();
        let fit = |cells, weights| train(&Records::weighted(&bins, cells, weights)?, 4096);
        let training = median(7, || {
            let (cells, weights) = (cells.clone(), weights.clone());
            seconds(|| fit(cells, weights))
        });
        let (vocabulary, _) = fit(cells.clone(), weights)?;
        ensure!(
            reference.is_none_or(|reference| reference.merges == vocabulary.merges()),
            "the merges differ"
        );

        let size = format!("{rows} x {}", bins.dimensions());
        Figure::time(&format!("train, {size}, one thread"), training)
            .charted(crate::chart::TRAIN)
            .beside("reference", reference.map(|figures| figures.seconds), Target::Times(40.0));
        if let (2, Some(peak)) = (arms, memory_bytes("VmHWM")) {
            Figure::memory("peak memory, with a second copy of the input", peak).beside(
                "reference",
                reference.map(|figures| figures.peak_bytes),
                Target::Times(4.0),
            );
        }

        // Sorted rows, as they are generated, would flatter the branch predictor.
        let row =
            |index: usize| &cells[index * 7919 % rows * bins.dimensions()..][..bins.dimensions()];
        let shuffled: Vec<i32> = (0..rows).flat_map(row).copied().collect();
        let per_row = |work: &dyn Fn()| median(5, || seconds(work)) / rows as f64;
        let encode_rows = || per_row(&|| drop(vocabulary.encode_rows(&shuffled)));
        Figure::time("encode_rows, a row, all threads", encode_rows());
        let encoding = Figure::time("the same on one thread", on_threads(1, encode_rows));
        if arms == 1 {
            encoding.beside("5 M rows/s", 1.0 / 5e6, Target::Times(1.0));
        }
        let one_by_one =
            || shuffled.chunks(bins.dimensions()).for_each(|row| drop(vocabulary.encode(row)));
        Figure::time("encode, a call for each row", per_row(&one_by_one));
        let encoded = vocabulary.encode_rows(&shuffled)?;
        Figure::time(
            "decode, a row",
            per_row(&|| encoded.rows().for_each(|tokens| drop(vocabulary.decode(tokens)))),
        );
        Figure::time("aggregate, a row", per_row(&|| drop(Records::aggregate(&bins, &shuffled))));
    }
    Ok(())
}
