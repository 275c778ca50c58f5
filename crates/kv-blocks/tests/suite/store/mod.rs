//! The store, on a made-up model whose KV tells what it was computed from.

mod budgets;
mod damage;
mod downloads;
mod flushing;
mod formats;
mod identity;
mod mock_tier;
mod model;
mod non_finite;
#[cfg(target_os = "linux")]
mod processes;
mod quantized;
mod retrieval;
#[cfg(feature = "s3")]
mod s3;
mod shared;
mod threads;
mod tiers;

use std::fs;
use std::path::{Path, PathBuf};

use burn::tensor::{Device, Tensor, TensorData};
use kv_blocks::{
    Attention, FloatType, Geometry, Identity, Kv, Model, Rotary, Sequence, Store, StoreOptions,
};

use crate::bits;

pub(crate) const BLOCK: usize = 4;
/// Keys and values differ in width, as in MLA.
const GEOMETRY: Geometry =
    Geometry { layers: 2, kv_heads: 2, key_dim: 48, value_dim: 16, dtype: FloatType::F32 };
const BLOCK_BYTES: u64 = 4096;
/// The smallest budget, which holds nine blocks beside the ledger.
const TIGHT: u64 = 64 << 10;

fn model() -> Model {
    Model {
        name: "../org/model".into(),
        revision: "12fd25f".into(),
        geometry: GEOMETRY,
        rotary: Rotary::Plain { theta: 1e4 },
        attention: Attention::Full,
    }
}

pub(crate) fn identity() -> Identity {
    Identity::new(&model()).unwrap()
}

/// The KV of `tokens[from..]`, in which each number depends on its place and on all earlier tokens.
fn kv_of(tokens: &[u32], from: usize, device: &Device) -> Kv {
    let digest = |state: &mut u32, &token: &u32| {
        *state = (*state ^ token).wrapping_mul(16_777_619).rotate_left(7);
        Some(*state >> 10)
    };
    let digests: Vec<_> = tokens.iter().scan(2_166_136_261, digest).skip(from).collect();
    let [keys, values] = GEOMETRY.shapes(digests.len()).map(|shape @ [layers, heads, _, dim]| {
        let places = (0..layers * heads).flat_map(|plane| {
            digests.iter().flat_map(move |digest| {
                (0..dim).map(move |at| digest + (plane * 100 + at + dim) as u32)
            })
        });
        Tensor::from_data(
            TensorData::new(places.map(|number| number as f32).collect(), shape),
            device,
        )
    });
    Kv { keys, values }
}

pub(crate) fn insert(store: &Store, tokens: &[u32]) {
    store.insert(&identity(), tokens, &kv_of(tokens, 0, &Device::flex())).unwrap();
}

/// The sequence's length, once its KV is known to be that of the start of `tokens`.
fn checked_len(sequence: &Sequence, tokens: &[u32]) -> usize {
    let expected =
        (!sequence.is_empty()).then(|| bits(&kv_of(&tokens[..sequence.len()], 0, &Device::flex())));
    assert!(
        sequence.kv(&Device::flex()).unwrap().as_ref().map(bits) == expected,
        "wrong KV for {tokens:?}"
    );
    sequence.len()
}

fn found(store: &Store, tokens: &[u32]) -> usize {
    checked_len(&store.lookup(&identity(), tokens), tokens)
}

/// So many blocks of tokens, which no other `id` starts like.
pub(crate) fn prompt(id: u32, blocks: usize) -> Vec<u32> {
    (id * 1000..).take(blocks * BLOCK).collect()
}

fn options(folder: Option<&Path>) -> StoreOptions {
    StoreOptions { folder: folder.map(Into::into), block_size: BLOCK, ..StoreOptions::default() }
}

/// A store whose every hit comes from `folder`.
pub(crate) fn on_disk(folder: &Path, disk_budget: u64) -> Store {
    Store::with_options(StoreOptions { memory_budget: 0, disk_budget, ..options(Some(folder)) })
        .unwrap()
}

fn bytes_in(folder: &Path) -> u64 {
    fs::read_dir(folder)
        .unwrap()
        .filter_map(|file| file.unwrap().metadata().ok())
        .map(|file| file.len())
        .sum()
}

/// The block files of a folder, shallowest first.
pub(crate) fn block_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    let mut files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "eng")).collect();
    files.sort_by_cached_key(|path| {
        (kv_blocks::eng::inspect(path).unwrap().metadata.block_index, path.clone())
    });
    files
}
