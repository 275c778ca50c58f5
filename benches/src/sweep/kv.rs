//! kv-blocks: by tokens of 20 layers x 3 heads x 96, and its bookkeeping by blocks.

use anyhow::{Context, Result};
use burn::tensor::{Device, Tensor};
use kindling_tensor::{Buffer, FloatType, HostView};
use kv_blocks::eng::{self, Metadata};
use kv_blocks::{
    ApproximateContext, BlockPool, Kv, Pairing, Passage, Policy, Precision, Replay, Rope, Store,
    StoreOptions, maintenance, read_trace,
};
use rand_mt::Mt;

use super::Sweep;
use crate::setup::identity_of;

/// In f16 where the device has it.
fn random(shape: [usize; 4], device: &Device) -> Result<Tensor<4>> {
    let (mut buffer, mut random) = (Buffer::for_shape(&shape, FloatType::F16)?, Mt::new(0));
    bytemuck::cast_slice_mut(&mut buffer).fill_with(|| random.next_u32() as u16 & 0x87ff | 0x3800);
    Ok(buffer.into_tensor(shape, FloatType::F16, device)?)
}

pub(super) fn model_output(tokens: usize, device: &Device) -> Result<Kv> {
    let keys = random([20, 3, tokens, 96], device)?;
    Ok(Kv { values: keys.clone(), keys })
}

/// Conversations that each grow by two blocks a turn.
pub(super) fn trace(requests: usize) -> String {
    let line = |request: usize| {
        let (conversation, turn) = (request % 40 + request / 400 * 40, request / 40 % 10);
        let ids: Vec<_> = (0..2 * turn + 2).map(|block| 100 * conversation + block).collect();
        format!("{}\n", serde_json::json!({"input_length": 512 * ids.len(), "hash_ids": ids}))
    };
    (0..requests).map(line).collect()
}

pub(super) fn views(sweep: &mut Sweep<'_>) -> Result<()> {
    let (shape, device) = ([20, 3, sweep.size(1, 1500), 96], sweep.device.clone());
    let (tensor, dtype) = (random(shape, &device)?, FloatType::F16);
    sweep.time("a filled Buffer, into a tensor", || {
        let mut buffer = Buffer::for_shape(&shape, dtype)?;
        buffer.fill(0);
        buffer.into_tensor(shape, dtype, &device)
    })?;
    sweep.time("HostView::read", || HostView::read(&tensor))?;
    for (name, axis) in [("copy_to, heads and tokens swapped", 1), ("copy_to, transposed", 3)] {
        let view = HostView::read(&tensor.clone().swap_dims(2, axis))?;
        let mut copy = Buffer::for_shape(&shape, view.dtype())?;
        sweep.time_plain(name, || view.copy_to(&[], &mut copy))?;
    }
    Ok(())
}

pub(super) fn tensors(sweep: &mut Sweep<'_>) -> Result<()> {
    let (len, device) = (sweep.size(256, 2560), sweep.device.clone());
    let (kv, token) = (model_output(len, &device)?, model_output(1, &device)?);
    let by_token = random([20, len, 3, 96], &device)?.swap_dims(1, 2);
    let by_token = Kv { keys: by_token.clone(), values: by_token };
    pool(sweep, &kv, &by_token, &token)?;

    let (tokens, identity) = (vec![1; len], identity_of(&kv)?);
    let rope = Rope::new(Pairing::Interleaved, 5e5, 48)?;
    let filled = |options: StoreOptions, identity, kv| {
        let store = Store::with_options(options)?;
        store.insert(identity, &tokens, kv).and_then(|()| store.flush()).map(|()| store)
    };
    let (plain, findable) = (StoreOptions::default, identity.with_retrieval(&rope)?);
    sweep.time("Store::insert", || filled(plain(), &identity, &kv))?;
    sweep
        .time("the same, of tensors that lie by token", || filled(plain(), &identity, &by_token))?;
    sweep.time("the same, with fingerprints", || filled(plain(), &findable, &kv))?;
    for precision in [Precision::Lossless, Precision::Bits8, Precision::Bits4] {
        let options = StoreOptions { precision, ..plain() };
        if precision != Precision::Lossless {
            sweep.time(&format!("the same, {precision:?}"), || {
                filled(options.clone(), &identity, &kv)
            })?;
        }
        let store = filled(options, &identity, &kv)?;
        sweep.time(&format!("lookup and kv, {precision:?}"), || {
            store.lookup(&identity, &tokens).kv(&device)
        })?;
    }
    let setup = sweep.setup;
    sweep.time("insert and flush to a folder", || {
        let folder = setup.scratch()?;
        anyhow::Ok(filled(
            StoreOptions { folder: Some(folder.path().into()), ..plain() },
            &identity,
            &kv,
        )?)
    })?;
    let on_disk = StoreOptions { folder: Some(sweep.path("store")), memory_budget: 0, ..plain() };
    let store = filled(on_disk, &identity, &kv)?;
    sweep.time("lookup and kv, from the page cache", || {
        store.lookup(&identity, &tokens).kv(&device)
    })?;

    let (sequence, mut cache) = (store.resume(&identity, &tokens), model_output(len + 9, &device)?);
    sweep.time("restore_layer, of every layer", || {
        (0..20).try_for_each(|layer| sequence.restore_layer(layer, &mut cache))
    })?;
    sweep.time_plain("fork and truncate", || sequence.fork().truncate(len / 2))?;
    sweep.time("Sequence::extend, token by token", || {
        let mut sequence = Store::with_options(plain())?.lookup(&identity, &[]);
        (1..=len).try_for_each(|len| sequence.extend(&tokens[..len], &token))
    })?;
    let passages = vec![Passage { kv: model_output(256, &device)?, position: 7 }; len / 256];
    sweep.time("compose", || ApproximateContext::compose(&passages, &rope, &device))
}

fn pool(sweep: &mut Sweep<'_>, kv: &Kv, by_token: &Kv, token: &Kv) -> Result<()> {
    let (mut pool, device) = (BlockPool::new("model"), sweep.device.clone());
    sweep.time("BlockPool::segment", || pool.segment(kv).map(drop))?;
    sweep.time("segment, of tensors that lie by token", || pool.segment(by_token).map(drop))?;
    pool.segment(kv)?;
    sweep.time("assemble", || pool.assemble())?;
    sweep.time("assemble_blocks, reversed", || {
        pool.assemble_blocks((0..pool.blocks().len()).rev())
    })?;
    sweep.time("append, of each block's kv", || {
        let mut other = BlockPool::new("model");
        pool.blocks().iter().try_for_each(|block| other.append(&block.kv()?).map(drop))
    })?;
    sweep.time("BlockPool::extend, token by token", || {
        let mut other = BlockPool::new("model");
        (0..kv.tokens()).try_for_each(|_| other.extend(token).map(drop))
    })?;
    let (folder, file, metadata) =
        (sweep.path("pool"), sweep.path("one.eng"), Metadata::new("model"));
    pool.save(&folder).and_then(|()| eng::save(&file, kv, &metadata))?;
    sweep.time("BlockPool::save", || pool.save(&folder))?;
    sweep.time("BlockPool::load", || BlockPool::load(&folder, &device))?;
    sweep.time("eng::save", || eng::save(&file, kv, &metadata))?;
    sweep.time("eng::load", || eng::load(&file, &device))?;
    sweep.time("eng::inspect", || eng::inspect(&file))
}

pub(super) fn bookkeeping(sweep: &mut Sweep<'_>) -> Result<()> {
    const BLOCK: usize = 4;
    let (blocks, device, folder) = (sweep.size(1, 2000), sweep.device.clone(), sweep.path("store"));
    let blocks_of = |blocks| {
        random([1, 1, blocks * BLOCK, 16], &device).map(|keys| Kv { values: keys.clone(), keys })
    };
    let (kv, one, tokens) = (blocks_of(blocks)?, blocks_of(1)?, vec![0; blocks * BLOCK]);
    sweep.time("Identity::new, with_tenant", || {
        identity_of(&kv).map(|identity| identity.with_tenant("a"))
    })?;
    let identity = identity_of(&kv)?.with_retrieval(&Rope::new(Pairing::HalfSplit, 1e4, 16)?)?;
    let options =
        StoreOptions { block_size: BLOCK, folder: Some(folder.clone()), ..StoreOptions::default() };
    let store = Store::with_options(options.clone())?;
    store.insert(&identity, &tokens, &kv).and_then(|()| store.flush())?;

    let open = || Store::with_options(options.clone());
    sweep.time("Store::open", open)?;
    sweep.time("open, and a lookup of all", || {
        open().map(|store| store.lookup(&identity, &tokens))
    })?;
    sweep.time("open, and a first search", || {
        open()?.retriever(&identity)?.nearest(&one.keys, 0, 5)
    })?;
    sweep.time_plain("lookup, in RAM", || store.lookup(&identity, &tokens))?;
    sweep.time_plain("cached_tokens", || store.cached_tokens(&identity, &tokens))?;
    sweep.time("insert, of what is cached", || store.insert(&identity, &tokens, &kv))?;
    sweep.time_plain("a snapshot of the statistics", || store.stats().snapshot())?;
    sweep.time("maintenance::inspect", || maintenance::inspect(&folder))?;
    sweep.time("verify", || maintenance::verify(&folder, |_| {}))?;
    sweep.time("collect_garbage", || maintenance::collect_garbage(&folder, None, |_| {}))?;

    let store = Store::with_options(StoreOptions { folder: None, ..options })?;
    store.insert(&identity, &tokens, &kv)?;
    let (mut retriever, mut next) = (store.retriever(&identity)?, 0);
    let found = *retriever.nearest(&one.keys, 0, 1)?.first().context("nothing was found")?;
    sweep.time("Retriever::nearest", || retriever.nearest(&one.keys, 0, 5))?;
    sweep.time("Retriever::load", || retriever.load(found, &device))?;
    sweep.time("an insert, and then nearest", || {
        next += 1;
        store
            .insert(&identity, &[next; BLOCK], &one)
            .and_then(|()| retriever.nearest(&one.keys, 0, 5))
    })?;

    let trace = trace(blocks);
    sweep.time("read_trace", || read_trace(trace.as_bytes(), 512))?;
    let requests = read_trace(trace.as_bytes(), 512)?;
    sweep.time_plain("Replay", || {
        let mut replay = Replay::new(300, Policy::Adaptive);
        requests.iter().map(|blocks| replay.request(blocks)).sum::<usize>()
    })
}
