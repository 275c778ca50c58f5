//! What a kill cannot show: the order of file operations, and a failure of each.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use burn::tensor::{Device, Tensor};

use super::{Store, StoreOptions, layout};
use crate::durable::{Files, Step};
use crate::{Attention, Error, FloatType, Geometry, Identity, Kv, Model, Rotary};

const BUDGET: u64 = 64 << 10;

/// Blocks are one token, of 16 KiB: two fit in the budget.
fn identity() -> Identity {
    let geometry =
        Geometry { layers: 1, kv_heads: 1, key_dim: 2048, value_dim: 2048, dtype: FloatType::F32 };
    Identity::new(&Model {
        name: "m".into(),
        revision: "1".into(),
        geometry,
        rotary: Rotary::None,
        attention: Attention::Full,
    })
    .unwrap()
}

fn insert(store: &Store, tokens: &[u32]) {
    let side = || Tensor::full([1, 1, tokens.len(), 2048], tokens[0], &Device::flex());
    store.insert(&identity(), tokens, &Kv { keys: side(), values: side() }).unwrap();
}

fn open(
    folder: &Path,
    queue_budget: u64,
    hook: impl Fn(Step) -> io::Result<()> + Send + Sync + 'static,
) -> Store {
    let options = StoreOptions {
        folder: Some(folder.into()),
        memory_budget: 0,
        disk_budget: BUDGET,
        queue_budget,
        block_size: 1,
        ..Default::default()
    };
    Store::with_files(options, Files { hook: Some(Box::new(hook)) }).unwrap()
}

/// Inserts and flushes three prompts, failing the `failing`th operation. Returns the store, the
/// operations and each flush's outcome.
fn run_script(folder: &Path, failing: usize) -> (Store, Vec<Step>, [Result<(), Error>; 3]) {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&steps);
    let store = open(folder, 1 << 20, move |step| {
        let mut log = log.lock().unwrap();
        log.push(step);
        if log.len() == failing { Err(io::ErrorKind::PermissionDenied.into()) } else { Ok(()) }
    });
    let outcomes = [1, 2, 3].map(|token| {
        insert(&store, &[token]);
        let outcome = store.flush();
        store.discard_failed_writes();
        assert!(outcome.is_err() || store.cached_tokens(&identity(), &[token]) == 1);
        let bytes: u64 = std::fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum();
        assert!(bytes <= BUDGET && !folder.join(layout::TEMPORARY_FILE).exists());
        outcome
    });
    let steps = steps.lock().unwrap().clone();
    (store, steps, outcomes)
}

#[test]
fn write_sync_rename_and_sync_the_folder_after_making_room() {
    let folder = tempfile::tempdir().unwrap();
    let (_, steps, outcomes) = run_script(folder.path(), 0);
    // The second sync of the folder is the flush's own.
    let block = [Step::Write, Step::Sync, Step::Rename, Step::SyncFolder, Step::SyncFolder];
    assert_eq!(steps, [&block[..], &block, &[Step::Remove], &block].concat());
    assert!(outcomes.iter().all(Result::is_ok));
}

#[test]
fn a_fault_at_any_operation_is_reported_and_passes() {
    for failing in 1..=16 {
        let folder = tempfile::tempdir().unwrap();
        let (store, steps, outcomes) = run_script(folder.path(), failing);
        let errors: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        assert_eq!(errors.len(), 1, "at {:?}", steps[failing - 1]);
        if let Error::WritesFailed { count, failures } = &errors[0] {
            assert_eq!(
                (*count, failures[0].block, failures[0].cause.kind()),
                (1, 0, io::ErrorKind::PermissionDenied)
            );
            assert_eq!(store.stats().ssd.snapshot().save_rate, 2.0 / 3.0);
        }
        assert!(super::maintenance::verify(&folder, |_| {}).unwrap().is_empty());
        insert(&store, &[9, 9]);
        store.flush().unwrap();
        assert_eq!(store.lookup(&identity(), &[9, 9]).len(), 2);
    }
}

#[test]
fn blocks_after_a_failed_one_are_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 1 << 20, |step| {
        if step == Step::Sync { Err(io::Error::other("bad disk")) } else { Ok(()) }
    });
    insert(&store, &[1, 2]);
    let Err(Error::WritesFailed { failures, .. }) = store.flush() else {
        panic!("the flush passed")
    };
    let causes: Vec<_> =
        failures.iter().map(|failure| (failure.block, failure.cause.to_string())).collect();
    assert_eq!(
        causes,
        [(0, "bad disk".into()), (1, "the block before it failed, or was evicted".into())]
    );
}

#[test]
fn queued_blocks_are_readable_and_a_full_queue_holds_the_caller() {
    let (folder, (open_gate, gate)) = (tempfile::tempdir().unwrap(), mpsc::channel::<()>());
    let gate = Mutex::new(gate);
    let store = open(folder.path(), 1, move |_| {
        let _until_dropped = gate.lock().unwrap().recv();
        Ok(())
    });
    insert(&store, &[7]);
    let queued = store.lookup(&identity(), &[7]).kv(&Device::flex()).unwrap().unwrap();
    assert_eq!(
        (queued.keys.mean().into_scalar::<f32>(), layout::list(folder.path()).unwrap().len()),
        (7.0, 0)
    );

    std::thread::scope(|scope| {
        scope.spawn(|| insert(&store, &[8]));
        while store.stats().ssd.ssd_inline_write_fallbacks().get() == 0 {
            std::thread::yield_now();
        }
        let saves_while_full = store.stats().ssd.saves().get();
        drop(open_gate);
        assert_eq!(saves_while_full, 1);
    });
    drop(store);
    assert_eq!(layout::list(folder.path()).unwrap().len(), 2);
}
