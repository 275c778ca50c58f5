use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use burn::tensor::{DType, Device, Tensor};
use kindling_tensor::Buffer;
use kv_blocks::{Kv, Store, StoreOptions};

use crate::kv_blocks::kv;
use crate::measure::{Figure, Target, median, medians, memory_bytes, seconds};
use crate::setup::{Setup, identity_of};

const LONG_PROMPT: usize = 32 << 10;

/// The least KV there can be, so that the bookkeeping is what is timed.
fn tiny_kv(tokens: usize) -> Kv {
    let side = || Tensor::ones([1, 1, tokens, 1], (&Device::flex(), DType::F16));
    Kv { keys: side(), values: side() }
}

fn prompt(id: usize, tokens: usize) -> Vec<u32> {
    (id as u32..).take(tokens).collect()
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    for blocks in [10_000, 100_000] {
        many_blocks(setup, blocks)?;
    }
    for block_size in [256, 16] {
        decoding(setup, block_size)?;
    }
    saving_and_restoring(setup)
}

/// The mean cost of a token after a short and a long context, with a folder, and blocks that fill.
fn decoding(setup: &Setup, block_size: usize) -> Result<()> {
    const STEPS: usize = 2048;
    let token = tiny_kv(1);
    let identity = identity_of(&token)?;
    for len in [5_000, 200_000] {
        let folder = setup.scratch()?;
        let options =
            StoreOptions { folder: Some(folder.path().into()), block_size, ..Default::default() };
        let store = Store::with_options(options)?;
        let mut context = prompt(0, len);
        store.insert(&identity, &context, &tiny_kv(len))?;
        let mut next_id = 0;
        let [appending, extending] = medians(7, || {
            [true, false].map(|appends| {
                store.flush().expect("it writes");
                context.truncate(len);
                let mut sequence = store.lookup(&identity, &context);
                sequence.extend(&context, &tiny_kv(len - sequence.len())).expect("it continues");
                next_id += 1;
                let decode = || {
                    for _ in 0..STEPS {
                        context.push(next_id);
                        let outcome = if appends {
                            sequence.append(&[next_id], &token)
                        } else {
                            sequence.extend(&context, &token)
                        };
                        outcome.expect("it continues");
                    }
                };
                seconds(decode) / STEPS as f64
            })
        });
        Figure::time(&format!("append a token to {len}, blocks of {block_size}"), appending);
        Figure::time("the same with extend", extending);
    }
    Ok(())
}

pub(crate) fn print_memory_of_opening(folder: &Path) -> Result<()> {
    let (before, _store) = (memory_bytes("VmRSS"), Store::open(folder)?);
    memory_bytes("VmHWM").zip(before).inspect(|(peak, before)| print!("{}", peak - before));
    Ok(())
}

fn many_blocks(setup: &Setup, blocks: usize) -> Result<()> {
    let (kv, prompts) = (tiny_kv(LONG_PROMPT), blocks.div_ceil(LONG_PROMPT / 256));
    let identity = identity_of(&kv)?;
    let folder = setup.workload(&format!("store-{blocks}"), |folder| {
        let store = Store::open(folder)?;
        (0..prompts).try_for_each(|id| store.insert(&identity, &prompt(id, LONG_PROMPT), &kv))?;
        store.flush()?;
        Ok(String::new())
    })?;

    let store = Store::open(&folder)?;
    Figure::time(&format!("open {blocks} blocks"), median(3, || seconds(|| Store::open(&folder))));
    let mut child = Command::new(std::env::current_exe()?);
    let printed =
        child.args(["open-store", "--python", "none", "--data"]).arg(&folder).output()?.stdout;
    String::from_utf8(printed)?.parse().ok().map(|bytes| Figure::memory("its peak memory", bytes));

    let mut id = 0;
    let mut next_prompt = || {
        id = (id + 37) % prompts;
        prompt(id, LONG_PROMPT)
    };
    let look_up =
        |tokens: &[u32]| seconds(|| assert_eq!(store.lookup(&identity, tokens).len(), LONG_PROMPT));
    Figure::time(
        "look up 32k tokens, read from 128 small files",
        median(prompts - 2, || look_up(&next_prompt())),
    );
    (0..prompts).for_each(|id| _ = look_up(&prompt(id, LONG_PROMPT)));
    let [in_ram, hashing, peeking] = medians(1001, || {
        let tokens = next_prompt();
        let chain = |key, block| blake3::keyed_hash(&key, bytemuck::cast_slice(block)).into();
        let hashing = seconds(|| tokens.chunks(256).fold([0; 32], chain));
        [look_up(&tokens), hashing, seconds(|| store.cached_tokens(&identity, &tokens))]
    });
    Figure::time("look up 32k tokens, in RAM", in_ram).beside(
        "hashing its blocks",
        hashing,
        Target::Times(1.0 / 1.5),
    );
    Figure::time("cached_tokens of the same", peeking).beside(
        "hashing its blocks",
        hashing,
        Target::Times(1.0 / 1.5),
    );
    let mut unseen = (1 << 20..).map(|id| prompt(id, LONG_PROMPT));
    Figure::time(
        "look up 32k tokens, a miss",
        median(101, || {
            unseen.next().map_or(0.0, |tokens| seconds(|| store.lookup(&identity, &tokens)))
        }),
    );
    Ok(())
}

fn write_and_sync(folder: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut file = File::create(folder.join("plain"))?;
    file.write_all(bytes).and_then(|()| file.sync_all())
}

fn saving_and_restoring(setup: &Setup) -> Result<()> {
    let (kv, tokens, device) = (kv(4096), prompt(0, 4096), Device::flex());
    let (identity, mut bytes) = (identity_of(&kv)?, Buffer::new(512 << 20)?);
    bytes.fill(1);
    let save = |folder: &Path| {
        let store = Store::open(folder)?;
        store.insert(&identity, &tokens, &kv)?;
        store.flush().map(|()| store)
    };
    let scratch = || setup.scratch().expect("a folder can be made");
    let [saving, plain] = medians(7, || {
        let (ours, theirs) = (scratch(), scratch());
        [
            seconds(|| save(ours.path()).expect("it saves")),
            seconds(|| write_and_sync(theirs.path(), &bytes).expect("it writes")),
        ]
    });
    drop(bytes);
    Figure::time("insert and flush 512 MiB", saving).beside(
        "write and sync one file",
        plain,
        Target::Times(1.0 / 1.2),
    );

    let folder = scratch();
    let in_ram = save(folder.path())?;
    let sequence = in_ram.lookup(&identity, &tokens);
    Figure::time(
        "restore it from RAM",
        median(7, || seconds(|| in_ram.lookup(&identity, &tokens).kv(&device))),
    );
    Figure::time("fork its sequence", median(101, || seconds(|| sequence.fork())));
    let (mut decoding, mut context, token) = (sequence.fork(), tokens.clone(), self::kv(1));
    let mut decode = || {
        context.push(0);
        seconds(|| decoding.extend(&context, &token).expect("it continues"))
    };
    Figure::time("extend that by a token", median(101, &mut decode));
    drop((decoding, sequence, in_ram));

    let python = setup.script("safetensors_restore.py", &[&folder.path()])?;
    let python = python.lines().map(str::parse).collect::<Result<Vec<f64>, _>>()?;
    ensure!(python.len() == 2, "the baseline printed {python:?}");
    let from_disk = || {
        let store = Store::with_options(StoreOptions {
            folder: Some(folder.path().into()),
            ..Default::default()
        })
        .expect("it opens");
        seconds(|| {
            store
                .lookup(&identity, &tokens)
                .kv(&device)
                .ok()
                .flatten()
                .filter(|kv| kv.tokens() == 4096)
                .expect("it is all there")
        })
    };
    Figure::time("restore it from the page cache, with checksums", median(7, from_disk))
        .charted(crate::chart::RESTORE)
        .beside("Python's safetensors: load and stack", python[0], Target::Times(2.0))
        .beside("the same, straight into place", python[1], Target::None);
    kindling_tensor::set_spare_limit(0);
    Figure::time("the same into fresh memory", median(5, from_disk)).beside(
        "Python's safetensors: load and stack",
        python[0],
        Target::Times(2.0),
    );
    Ok(())
}
