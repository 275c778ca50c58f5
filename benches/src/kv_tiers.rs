//! The speed of quantised blocks, of a search, and of the shared tier.

use std::sync::Arc;

use anyhow::{Result, ensure};
use burn::tensor::{DType, Device, Distribution, Tensor};
use kindling_tests::seaweed::{self, Seaweed};
use kv_blocks::object_store::aws::AmazonS3Builder;
use kv_blocks::object_store::{ObjectStore, ObjectStoreExt};
use kv_blocks::{Identity, Kv, Pairing, Precision, Rope, S3Tier, Store, StoreOptions};
use rayon::prelude::*;

use crate::measure::{Figure, Target, median, medians, seconds};
use crate::setup::{Setup, identity_of};

fn random(shape: [usize; 4]) -> Result<(Kv, Identity)> {
    let side =
        || Tensor::<4>::random(shape, Distribution::Default, &Device::flex()).cast(DType::F16);
    let kv = Kv { keys: side(), values: side() };
    let identity = identity_of(&kv)?;
    Ok((kv, identity))
}

fn quantized(setup: &Setup, kv: &Kv, identity: &Identity) -> Result<()> {
    let (tokens, folder) = (vec![1; kv.tokens()], setup.scratch()?);
    for (tier, folder, memory_budget) in
        [("RAM", None, 1 << 30), ("the page cache", Some(folder.path()), 0)]
    {
        let stores = [Precision::Lossless, Precision::Bits8, Precision::Bits4].map(|precision| {
            Store::with_options(StoreOptions {
                precision,
                memory_budget,
                folder: folder.map(Into::into),
                ..StoreOptions::default()
            })
            .expect("the options are valid")
        });
        let storing = stores.each_ref().map(|store| {
            seconds(|| {
                store
                    .insert(identity, &tokens, kv)
                    .and_then(|()| store.flush())
                    .expect("there is room")
            })
        });
        let restore = |store: &Store| {
            seconds(|| {
                store
                    .lookup(identity, &tokens)
                    .kv(&Device::flex())
                    .ok()
                    .flatten()
                    .expect("it is cached")
            })
        };
        let times = medians(9, || stores.each_ref().map(restore));
        for (at, bits) in [(1, 8), (2, 4)] {
            Figure::time(&format!("restore 512 MiB from {tier}, {bits} bits"), times[at]).beside(
                "f16",
                times[0],
                Target::Times(1.0),
            );
            Figure::time("storing it, once", storing[at]).beside("f16", storing[0], Target::None);
        }
    }
    Ok(())
}

fn search() -> Result<()> {
    const BLOCKS: usize = 100_000;
    let (kv, identity) = random([1, 1, 2 * BLOCKS, 16])?;
    let identity = identity.with_retrieval(&Rope::new(Pairing::HalfSplit, 1e4, 16)?)?;
    let store = Store::with_options(StoreOptions { block_size: 2, ..StoreOptions::default() })?;
    store.insert(&identity, &vec![1; 2 * BLOCKS], &kv)?;
    let (mut retriever, query, bytes) =
        (store.retriever(&identity)?, kv.keys.narrow(2, 0, 64), vec![1u64; BLOCKS * 128]);
    let mut search = || seconds(|| retriever.nearest(&query, 0, 10).expect("the query is valid"));
    Figure::time("a first search of 100,000 blocks in RAM", search());
    let [ours, sum] = medians(21, || {
        [
            search(),
            seconds(|| bytes.par_chunks(1 << 16).map(|part| part.iter().sum::<u64>()).sum::<u64>()),
        ]
    });
    Figure::time("a later one", ours).beside("summing as many bytes, 102 MB", sum, Target::None);
    Ok(())
}

fn shared(setup: &Setup, kv: &Kv, identity: &Identity) -> Result<()> {
    let (server, tokens) = (Seaweed::start(setup.scratch()?), vec![1; kv.tokens()]);
    let options = seaweed::options(&server.endpoint);
    let (shared, shared_deadline) =
        (Some(Arc::new(S3Tier::new(options)?) as _), std::time::Duration::from_secs(60));
    let store = Store::with_options(StoreOptions {
        shared,
        shared_deadline,
        memory_budget: 0,
        queue_budget: 1 << 30,
        ..StoreOptions::default()
    })?;
    store.insert(identity, &tokens, kv).and_then(|()| store.flush())?;

    let bucket = AmazonS3Builder::new()
        .with_endpoint(options.endpoint)
        .with_allow_http(true)
        .with_region(options.region)
        .with_bucket_name(options.bucket);
    let bucket = bucket
        .with_access_key_id(options.access_key)
        .with_secret_access_key(options.secret_key)
        .build()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let mut objects =
        runtime.block_on(bucket.list_with_delimiter(Some(&options.prefix.into())))?.objects;
    objects.retain(|object| object.location.extension() == Some("eng"));
    ensure!(objects.len() == 16, "the bucket has {} blocks", objects.len());
    let plain = || {
        let gets = objects.iter().map(|object| (bucket.clone(), object.location.clone()));
        let gets: Vec<_> = gets
            .map(|(bucket, path)| {
                runtime.spawn(async move { bucket.get(&path).await?.bytes().await })
            })
            .collect();
        gets.into_iter()
            .map(|get| runtime.block_on(get).expect("it does not panic").expect("it is there"))
            .collect::<Vec<_>>()
    };
    let restore = || {
        store
            .lookup(identity, &tokens)
            .kv(&Device::flex())
            .ok()
            .flatten()
            .filter(|kv| kv.tokens() == tokens.len())
            .expect("it is shared")
    };
    let [ours, plain] = medians(7, || [seconds(restore), seconds(plain)]);
    Figure::time("restore 512 MiB from SeaweedFS on loopback", ours).beside(
        "plain parallel GETs",
        plain,
        Target::Times(1.0 / 1.3),
    );
    Figure::time("a miss there", median(21, || seconds(|| store.lookup(identity, &[2; 4096]))));
    Ok(())
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let (kv, identity) = random([32, 8, 4096, 128])?;
    quantized(setup, &kv, &identity)?;
    search()?;
    if std::process::Command::new("weed").arg("version").output().is_err() {
        println!("the shared tier is not timed: SeaweedFS's `weed` is not on the path");
        return Ok(());
    }
    shared(setup, &kv, &identity)
}
