//! Two processes that share blocks through a real S3 server.

#![cfg(feature = "s3")]

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use burn::tensor::{Device, Tensor};
use kindling_tests::seaweed::{self, Seaweed};
use kv_blocks::{
    Attention, Error, Identity, Kv, Model, Rotary, S3Options, S3Tier, Store, StoreOptions, Tier,
};

const TEST: &str = "on_seaweedfs_a_prefix_of_one_process_is_a_hit_in_another";
const ENDPOINT: &str = "KINDLING_TEST_ENDPOINT";
const TOKENS: usize = 1024;

fn kv() -> Kv {
    let keys = Tensor::arange(0..4 * TOKENS as i64 * 64, &Device::flex())
        .float()
        .reshape([2, 2, TOKENS, 64]);
    Kv { values: -keys.clone(), keys }
}

fn identity() -> Identity {
    let (name, revision, geometry) = ("model".into(), "abc".into(), kv().geometry().unwrap());
    Identity::new(&Model {
        name,
        revision,
        geometry,
        rotary: Rotary::None,
        attention: Attention::Full,
    })
    .unwrap()
}

fn open(options: S3Options<'_>, seconds: u64) -> Store {
    let shared = Some(Arc::new(S3Tier::new(options).unwrap()) as _);
    Store::with_options(StoreOptions {
        shared,
        shared_deadline: Duration::from_secs(seconds),
        ..StoreOptions::default()
    })
    .unwrap()
}

/// The tokens that are found, once their KV is known to be right.
fn found(store: &Store, identity: &Identity) -> usize {
    let sequence = store.lookup(identity, &[7; TOKENS]);
    if let Some(found) = sequence.kv(&Device::flex()).unwrap() {
        assert_eq!(found.keys.into_data(), kv().keys.narrow(2, 0, sequence.len()).into_data());
        assert_eq!(found.values.into_data(), kv().values.narrow(2, 0, sequence.len()).into_data());
    }
    sequence.len()
}

#[test]
#[ignore = "needs SeaweedFS"]
fn on_seaweedfs_a_prefix_of_one_process_is_a_hit_in_another() {
    if let Ok(endpoint) = std::env::var(ENDPOINT) {
        let store = open(seaweed::options(&endpoint), 30);
        store.insert(&identity(), &[7; TOKENS], &kv()).unwrap();
        return store.flush().unwrap();
    }
    let mut server = Seaweed::start(tempfile::tempdir().unwrap());
    let endpoint = server.endpoint.clone();
    let options = seaweed::options(&endpoint);
    assert_eq!(found(&open(options, 30), &identity()), 0);
    let mut other = Command::new(std::env::current_exe().unwrap());
    assert!(
        other.args(["--ignored", TEST]).env(ENDPOINT, &endpoint).output().unwrap().status.success()
    );
    assert_eq!(found(&open(options, 30), &identity()), TOKENS);
    assert_eq!(found(&open(options, 30), &identity().with_tenant("other")), 0);

    // A local folder has the same names.
    let folder = tempfile::tempdir().unwrap();
    Store::open(folder.path()).unwrap().insert(&identity(), &[7; TOKENS], &kv()).unwrap();
    let mut files = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let third = files
        .find(|path| {
            kv_blocks::eng::inspect(path).is_ok_and(|file| file.metadata.block_index == Some(2))
        })
        .unwrap();
    let mut bytes = std::fs::read(&third).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    let name = third.file_name().unwrap().to_str().unwrap();
    S3Tier::new(options)
        .unwrap()
        .put(name, bytes, Instant::now() + Duration::from_secs(30))
        .unwrap();
    let mender = open(options, 30);
    assert_eq!((found(&mender, &identity()), mender.stats().shared.snapshot().errors), (512, 1));
    mender.insert(&identity(), &[7; TOKENS], &kv()).and_then(|()| mender.flush()).unwrap();

    let is_a_counted_miss = |store: &Store| {
        let (tokens, stats) = (found(store, &identity()), store.stats().shared.snapshot());
        tokens == 0 && stats.misses == 1 && stats.errors > 0
    };
    assert!(is_a_counted_miss(&open(S3Options { secret_key: "wrong", ..options }, 30)));
    server.freeze();
    assert!(is_a_counted_miss(&open(options, 1)));
    server.kill();
    let survivor = open(options, 30);
    assert!(is_a_counted_miss(&survivor));
    survivor.insert(&identity(), &[8; TOKENS], &kv()).unwrap();
    assert!(matches!(survivor.flush(), Err(Error::NotShared { count: 4, .. })));

    server.restart();
    let is_back = || {
        std::thread::sleep(Duration::from_millis(200));
        found(&survivor, &identity()) == TOKENS
    };
    assert!(std::iter::repeat_with(is_back).take(300).any(|is_back| is_back));
}
