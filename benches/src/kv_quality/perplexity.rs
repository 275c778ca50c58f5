//! The perplexity of 128 tokens that follow a prefix of four blocks, in windows spread over the text.

use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};
use demo::Llama;
use kv_blocks::{
    ApproximateContext, DEFAULT_BLOCK_SIZE as BLOCK, Kv, Passage, Precision, Store, StoreOptions,
};

use crate::setup::Setup;

const PREFIX: usize = 4 * BLOCK;
pub(super) const WINDOW: usize = PREFIX + 128;
const WINDOWS: usize = 12;
const COMPOSED_WINDOWS: usize = 4;

/// arXiv 2603.04428: affine, in groups of 64, which here are heads.
fn as_in_the_paper(numbers: Tensor<4>) -> Tensor<4> {
    let low = numbers.clone().min_dim(3);
    let step = ((numbers.clone().max_dim(3) - low.clone()) / 15.0).clamp_min(1e-12);
    ((numbers - low.clone()) / step.clone()).round() * step + low
}

/// The mean loss after passages that are recomputed together, composed, and plainly concatenated.
fn composed(
    llama: &Llama,
    tokens: &[u32],
    passages: &[Passage],
    following: &[u32],
) -> Result<[f64; 3]> {
    let recomputed = llama.kv(tokens)?;
    let composed = ApproximateContext::compose(passages, &llama.rope()?, &Device::flex())?;
    let (keys, values) =
        passages.iter().map(|passage| (passage.kv.keys.clone(), passage.kv.values.clone())).unzip();
    let plain = Kv { keys: Tensor::cat(keys, 2), values: Tensor::cat(values, 2) };
    Ok([
        llama.loss(following, &recomputed)?,
        llama.loss(following, composed.approximate_kv())?,
        llama.loss(following, &plain)?,
    ])
}

/// For 8 bits and for 4: how many times smaller than f16 the files are, and the perplexity's rise in percent.
pub(super) fn run(setup: &Setup, llama: &Llama, tokens: &[u32]) -> Result<[(f64, f64); 2]> {
    let count = WINDOWS.min(tokens.len() / WINDOW);
    let (mut rises, mut ratios, mut compositions) = ([0.0; 3], [0.0; 2], [[0.0; 3]; 2]);
    for number in 0..count {
        let (prefix, following) =
            tokens[number * (tokens.len() / count)..][..WINDOW].split_at(PREFIX);
        let kv = llama.kv(prefix)?;
        let exact = llama.loss(following, &kv)?;
        for (at, precision) in [Precision::Bits8, Precision::Bits4].into_iter().enumerate() {
            let folder = setup.scratch()?;
            let store = Store::with_options(StoreOptions {
                folder: Some(folder.path().into()),
                precision,
                ..StoreOptions::default()
            })?;
            store.insert(llama.identity(), prefix, &kv).and_then(|()| store.flush())?;
            let restored = store
                .lookup(llama.identity(), prefix)
                .kv(&Device::flex())?
                .context("nothing was cached")?;
            rises[at] += llama.loss(following, &restored)? - exact;
            let numbers = kv.keys.shape().num_elements() + kv.values.shape().num_elements();
            ratios[at] =
                2.0 * numbers as f64 / store.stats().ssd.snapshot().total_size_bytes as f64;
        }
        let papers = Kv {
            keys: as_in_the_paper(kv.keys.clone()),
            values: as_in_the_paper(kv.values.clone()),
        };
        rises[2] += llama.loss(following, &papers)? - exact;

        if number < COMPOSED_WINDOWS {
            let starts = [0, 2 * BLOCK, BLOCK, 3 * BLOCK];
            let cut = |side: &Tensor<4>, start| side.clone().narrow(2, start, BLOCK);
            let moved = starts.map(|position| Passage {
                kv: Kv { keys: cut(&kv.keys, position), values: cut(&kv.values, position) },
                position,
            });
            let apart =
                prefix.chunks(BLOCK).map(|block| Ok(Passage { kv: llama.kv(block)?, position: 0 }));
            let losses = [
                composed(
                    llama,
                    &starts.map(|start| &prefix[start..][..BLOCK]).concat(),
                    &moved,
                    following,
                )?,
                composed(llama, prefix, &apart.collect::<Result<Vec<_>>>()?, following)?,
            ];
            compositions
                .as_flattened_mut()
                .iter_mut()
                .zip(losses.as_flattened())
                .for_each(|(sum, loss)| *sum += loss);
        }
    }
    let percents = rises.map(|rise| 100.0 * (rise / count as f64).exp_m1());
    println!("perplexity after a quantised prefix, in {count} windows");
    println!(
        "    8 bits: {:.3}x smaller than f16, {:+.3}%\n    4 bits: {:.3}x smaller, {:+.3}%",
        ratios[0], percents[0], ratios[1], percents[1]
    );
    println!(
        "    the paper's 4 bits: {:+.3}%\nperplexity after four blocks: recomputed, composed, plainly concatenated",
        percents[2]
    );
    for (name, losses) in ["of one prompt, the middle two swapped", "each computed alone"]
        .into_iter()
        .zip(compositions)
    {
        println!(
            "    {name}: {:.2?}",
            losses.map(|sum| (sum / count.min(COMPOSED_WINDOWS) as f64).exp())
        );
    }
    Ok([0, 1].map(|at| (ratios[at], percents[at])))
}
