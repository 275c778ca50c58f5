//! Budgets, eviction order, restarts, devices and statistics.

use std::fs;
use std::time::{Duration, SystemTime};

use burn::tensor::{DType, Device, Tensor};
use cache_stats::prometheus::{client, register};
use kindling_tensor::{HostView, test_on_backends};
use kv_blocks::{Error, Kv, Store, StoreOptions, StoreSnapshot};

use super::quantized::{identity_of, noisy};
use super::{
    BLOCK, BLOCK_BYTES, GEOMETRY, TIGHT, block_files, bytes_in, checked_len, found, identity,
    insert, kv_of, on_disk, options, prompt,
};
use crate::bits;

test_on_backends!(restores_whole_and_layer_by_layer, what_was_restored_can_be_extended);

fn what_was_restored_can_be_extended(device: &Device) {
    for dtype in [DType::F16, DType::BF16] {
        let store = Store::with_options(options(None)).unwrap();
        let kv = noisy(0, [2, BLOCK, 8, 8], dtype);
        let identity = identity_of(&kv);
        store.insert(&identity, &[0; BLOCK], &kv).unwrap();
        let mut sequence = store.lookup(&identity, &[0; BLOCK]);
        let restored = sequence.kv(device).unwrap().unwrap();
        sequence.extend(&[0; 2 * BLOCK], &restored).unwrap();

        let both = store.lookup(&identity, &[0; 2 * BLOCK]).kv(&Device::flex()).unwrap().unwrap();
        let twice = |side: &Tensor<4>| Tensor::cat(vec![side.clone(); 2], 2);
        assert_eq!(bits(&both), bits(&Kv { keys: twice(&kv.keys), values: twice(&kv.values) }));
        // Where the device has the model's type, another is still a mistake.
        let wide = noisy(0, [2, 1, 8, 8], DType::F32);
        assert!(matches!(sequence.append(&[0], &wide), Err(Error::WrongGeometry { .. })));
    }
}

fn restores_whole_and_layer_by_layer(device: &Device) {
    let (store, tokens) = (Store::with_options(options(None)).unwrap(), prompt(1, 3));
    let Kv { keys, values } = kv_of(&tokens, 0, device);
    let strided = Kv { keys: keys.swap_dims(1, 2).flip([1]).flip([1]).swap_dims(1, 2), values };
    store.insert(&identity(), &tokens, &strided).unwrap();
    let (sequence, expected) =
        (store.resume(&identity(), &tokens), kv_of(&tokens[..11], 0, device));
    let restored = sequence.kv(device).unwrap().unwrap();
    assert_eq!((bits(&restored), &restored.keys.device()), (bits(&expected), device));

    let blank = |layers, capacity| {
        let [keys, values] = GEOMETRY
            .shapes(capacity)
            .map(|[_, heads, tokens, dim]| Tensor::zeros([layers, heads, tokens, dim], device));
        Kv { keys, values }
    };
    let part = |kv: &Kv, axis, start, len| Kv {
        keys: kv.keys.clone().narrow(axis, start, len),
        values: kv.values.clone().narrow(axis, start, len),
    };
    let address =
        |kv: &Kv| HostView::in_place(&kv.keys).map(|view| view.as_bytes().unwrap().as_ptr());
    let (mut all_layers, mut one_layer) = (blank(2, 20), blank(1, 20));
    let before = address(&one_layer);
    for layer in 0..2 {
        sequence.restore_layer(layer, &mut all_layers).unwrap();
        sequence.restore_layer(layer, &mut one_layer).unwrap();
        assert_eq!(bits(&part(&one_layer, 2, 0, 11)), bits(&part(&expected, 0, layer, 1)));
    }
    assert_eq!(address(&one_layer), before, "the decoder's own cache is written in place");
    assert_eq!(bits(&part(&all_layers, 2, 0, 11)), bits(&expected));
    assert_eq!(bits(&part(&all_layers, 2, 11, 9)), bits(&blank(2, 9)));
    assert!(matches!(
        sequence.restore_layer(0, &mut blank(1, 10)),
        Err(Error::CacheTooShort { .. })
    ));
    assert!(matches!(
        sequence.restore_layer(0, &mut blank(3, 20)),
        Err(Error::WrongGeometry { .. })
    ));
    assert!(matches!(sequence.restore_layer(2, &mut one_layer), Err(Error::NoSuchLayer { .. })));
}

#[test]
fn a_fork_copies_only_the_last_block_and_only_to_write() {
    let (store, mut tokens) = (Store::with_options(options(None)).unwrap(), prompt(1, 3));
    tokens.truncate(9);
    let mut first = store.lookup(&identity(), &tokens);
    first.extend(&tokens, &kv_of(&tokens, 0, &Device::flex())).unwrap();
    let mut second = first.fork();
    let figures =
        || (store.stats().paged.shared_blocks().get(), store.stats().paged.cow_copies().get());
    assert_eq!(figures(), (2, 0));
    let branches = [7, 8].map(|next| [&tokens[..], &[next]].concat());
    for (sequence, branch) in [&mut first, &mut second].into_iter().zip(&branches) {
        sequence.extend(branch, &kv_of(branch, 9, &Device::flex())).unwrap();
    }
    assert_eq!(
        (checked_len(&first, &branches[0]), checked_len(&second, &branches[1]), figures()),
        (10, 10, (2, 1))
    );
}

#[test]
fn tails_go_first_and_blocks_in_use_stay() {
    let folder = tempfile::tempdir().unwrap();
    let in_memory =
        Store::with_options(StoreOptions { memory_budget: 9 * BLOCK_BYTES, ..options(None) })
            .unwrap();
    for store in [in_memory, on_disk(folder.path(), TIGHT)] {
        let add = |id, blocks| {
            insert(&store, &prompt(id, blocks));
            store.flush()
        };
        let cached = |id| store.cached_tokens(&identity(), &prompt(id, 20)) / 4;
        add(1, 6).and(add(2, 5)).unwrap();
        assert_eq!([1, 2].map(cached), [4, 5]);

        let in_use = store.lookup(&identity(), &prompt(1, 3));
        // The disk says that it declined the last two.
        assert!(add(3, 8).is_ok() || store.stats().ssd.ssd_write_drops().get() == 2);
        assert_eq!([1, 2, 3].map(cached), [3, 0, 6]);
        drop(in_use);
        store.discard_failed_writes();
        add(4, 9).unwrap();
        assert_eq!([1, 3, 4].map(cached), [0, 0, 9]);
    }
}

#[test]
fn a_restart_is_warm_and_remembers_what_was_used() {
    let folder = tempfile::tempdir().unwrap();
    let store = on_disk(folder.path(), 1 << 30);
    (1..=3).for_each(|id| insert(&store, &prompt(id, 4)));
    store.flush().unwrap();
    for file in block_files(folder.path()) {
        fs::File::open(file)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(60))
            .unwrap();
    }
    assert_eq!(found(&store, &prompt(1, 4)), 16);
    drop(store);

    let smaller = on_disk(folder.path(), TIGHT);
    assert!(bytes_in(folder.path()) <= TIGHT);
    insert(&smaller, &prompt(4, 5));
    smaller.flush().unwrap();
    assert_eq!([1, 2, 3].map(|id| found(&smaller, &prompt(id, 4))), [16, 0, 0]);
}

#[test]
fn the_budget_counts_the_files_of_other_stores_and_spares_strangers() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("thesis.eng"), "").unwrap();
    let stores = [(); 2].map(|()| on_disk(folder.path(), TIGHT));
    // The long turns make more changes than the ledger keeps.
    for (id, turn) in (0..).zip([1, 1, 2, 1, 70, 1, 1, 70, 3]) {
        let store = &stores[id as usize % 2];
        (0..turn).for_each(|step| insert(store, &prompt(id * 100 + step, 2)));
        store.flush().unwrap();
        assert!(bytes_in(folder.path()) <= TIGHT);
        assert_eq!(
            store.stats().ssd.total_size_bytes().get() + (16 << 10),
            bytes_in(folder.path())
        );
    }
    assert!(folder.path().join("thesis.eng").exists());
}

#[test]
fn blocks_that_are_copied_in_come_to_count() {
    let [folder, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let store = on_disk(folder.path(), TIGHT);
    insert(&on_disk(other.path(), 1 << 30), &prompt(1, 20));
    for file in block_files(other.path()) {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    let is_within_budget_after = |id| {
        insert(&store, &prompt(id, 1));
        store.flush().unwrap();
        bytes_in(folder.path()) <= TIGHT
    };
    assert!((2..100_000).any(is_within_budget_after));
}

#[cfg(unix)]
#[test]
fn files_are_private_and_names_stay_out_of_paths() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("store");
    insert(&on_disk(&folder, TIGHT), &prompt(1, 2));
    let modes = |folder| {
        fs::read_dir(folder)
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777)
    };
    assert!(modes(parent.path()).eq([0o700]) && modes(&folder).eq([0o600; 3]));
}

#[test]
fn statistics_count_as_omlx_does() {
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 4));
    insert(&on_disk(folder.path(), TIGHT), &tokens[..8]);
    let store = Store::with_options(StoreOptions {
        memory_budget: 10 * BLOCK_BYTES,
        ..options(Some(folder.path()))
    })
    .unwrap();
    assert_eq!(
        [&tokens[..], &tokens[..9], &prompt(2, 1), &[]].map(|tokens| found(&store, tokens)),
        [8, 8, 0, 0]
    );
    insert(&store, &tokens[..13]);
    store.flush().unwrap();

    let stats = store.stats();
    let StoreSnapshot { prefix, paged, ssd, .. } = stats.snapshot();
    assert_eq!(
        (prefix.hits, prefix.misses, prefix.tokens_saved, prefix.tokens_requested_total),
        (2, 1, 16, 29)
    );
    assert_eq!(
        (
            prefix.partial_block_skips,
            prefix.last_partial_tokens_skipped,
            prefix.last_tokens_to_next_block
        ),
        (1, 1, 3)
    );
    assert_eq!(
        (paged.hits, paged.misses, paged.total_tokens_cached, paged.utilization),
        (4, 2, 12, 0.3)
    );
    assert_eq!(
        (
            ssd.loads,
            ssd.hot_cache_promotions,
            ssd.hot_cache_hits,
            ssd.saves_persisted,
            ssd.num_files
        ),
        (2, 2, 2, 1, 3)
    );
    assert_eq!((stats.recent.get(), stats.time_to_lookup.snapshot().count()), (16.0 / 29.0, 4));
    assert!((stats.curve.hit_rate_at(100) - 2.0 / 7.0).abs() < 1e-9);

    let (mut registry, mut text) = (client::registry::Registry::default(), String::new());
    register(&mut registry, "vllm:", stats.clone());
    let _one_of_three_cached_blocks = store.lookup(&identity(), &tokens[..4]);
    client::encoding::text::encode(&mut text, &registry).unwrap();
    for line in [
        "vllm:prefix_cache_queries_total 33",
        "vllm:kv_cache_usage_perc 0.1",
        "vllm:time_to_store_count 1",
    ] {
        assert!(text.lines().any(|found| found == line), "no {line}");
    }
    stats.reset();
    assert_eq!(
        (stats.snapshot().ssd.loads, stats.snapshot().ssd.num_files, stats.recent.get()),
        (0, 3, 0.0)
    );
}
