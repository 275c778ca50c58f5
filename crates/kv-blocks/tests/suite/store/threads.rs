//! The caller's thread does not wait for rayon's.

use std::sync::{Arc, Barrier, RwLock, mpsc};
use std::time::Duration;

use burn::tensor::{DType, Device};
use kv_blocks::{
    ApproximateContext, BlockPool, Pairing, Passage, Precision, Rope, Store, StoreOptions,
};

use super::options;
use super::quantized::{identity_of, noisy};

/// Every call that spreads its work over threads, on enough data to do so.
fn use_everything(kv: &kv_blocks::Kv) -> Result<(), kv_blocks::Error> {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::flex();
    let rope = Rope::new(Pairing::HalfSplit, 1e4, 64)?;
    let identity = identity_of(kv).with_retrieval(&rope)?;
    let tokens = vec![0; kv.tokens()];
    for precision in [Precision::Lossless, Precision::Bits8] {
        let options = StoreOptions {
            memory_budget: 0,
            block_size: 1024,
            precision,
            ..options(Some(folder.path()))
        };
        let store = Store::with_options(options)?;
        store.insert(&identity, &tokens, kv)?;
        store.flush()?;
        assert_eq!(store.lookup(&identity, &tokens).kv(&device)?.unwrap().tokens(), tokens.len());
        assert_eq!(store.retriever(&identity)?.nearest(&kv.keys, 0, 9)?.len(), 2);
    }
    ApproximateContext::compose(&[Passage { kv: kv.clone(), position: 9 }], &rope, &device)?;
    let mut pool = BlockPool::new("model");
    pool.segment(kv)?;
    pool.save(folder.path().join("pool"))?;
    BlockPool::load(folder.path().join("pool"), &device)?.assemble().map(drop)
}

#[test]
fn all_calls_end_while_the_global_pool_is_busy() {
    let kv = noisy(0, [3, 2048, 64, 2], DType::F32);
    let gate = Arc::new(RwLock::new(()));
    let closed = gate.write().unwrap();
    let all_are_busy = Arc::new(Barrier::new(rayon::current_num_threads() + 1));
    let waiting_room = Arc::clone(&gate);
    let arrivals = Arc::clone(&all_are_busy);
    rayon::spawn_broadcast(move |_| {
        arrivals.wait();
        drop(waiting_room.read());
    });
    all_are_busy.wait();

    let (done, outcome) = mpsc::channel();
    std::thread::spawn(move || done.send(use_everything(&kv)));
    let outcome = outcome.recv_timeout(Duration::from_secs(120));
    drop(closed);
    outcome.expect("a call waits for the pool").unwrap();
}
