//! A folder remembers its budget, and only a stated one shrinks it.

use std::fs::{self, File};
use std::path::Path;

use kv_blocks::{Store, StoreOptions, maintenance};

use super::{TIGHT, bytes_in, insert, on_disk, options, prompt};

const GIB: u64 = 1 << 30;

fn unstated(folder: &Path) -> Store {
    Store::with_options(options(Some(folder))).unwrap()
}

fn budget_of(store: &Store) -> u64 {
    store.stats().ssd.configured_max_size_bytes().get()
}

/// Eighteen files of 1 GiB under the names of blocks. They are holes, and take no room.
fn add_large_blocks(folder: &Path) {
    for number in 0..18 {
        let file = File::create(folder.join(format!("{number:064x}-root.eng"))).unwrap();
        file.set_len(GIB).unwrap();
    }
}

#[test]
fn opening_deletes_nothing_unless_a_smaller_budget_is_stated() {
    for remembered in [None, Some(TIGHT), Some(100 * GIB)] {
        let folder = tempfile::tempdir().unwrap();
        if let Some(budget) = remembered {
            drop(on_disk(folder.path(), budget));
        }
        add_large_blocks(folder.path());
        let blocks = || maintenance::inspect(&folder).unwrap().total.blocks;
        let store = Store::open(folder.path()).unwrap();
        assert_eq!(blocks(), 18);
        assert_eq!(budget_of(&store), remembered.unwrap_or(bytes_in(folder.path())));
        drop(on_disk(folder.path(), 16 * GIB));
        assert_eq!(blocks(), 15);
    }
}

#[test]
fn a_store_that_states_no_budget_follows_the_folders() {
    let folder = tempfile::tempdir().unwrap();
    let store = unstated(folder.path());
    assert_eq!(budget_of(&store), 16 * GIB);
    drop(on_disk(folder.path(), TIGHT));
    for id in 0..20 {
        insert(&store, &prompt(id, 1));
    }
    store.flush().unwrap();
    assert!((TIGHT / 2..=TIGHT).contains(&bytes_in(folder.path())));
}

#[test]
fn collecting_garbage_states_no_budget() {
    let folder = tempfile::tempdir().unwrap();
    insert(&on_disk(folder.path(), GIB), &prompt(1, 20));
    maintenance::collect_garbage(&folder, Some(TIGHT), |_| {}).unwrap();
    assert_eq!(budget_of(&unstated(folder.path())), GIB);
}

#[test]
fn a_ledger_of_the_first_release_remembers_none() {
    let folder = tempfile::tempdir().unwrap();
    let mut ledger = vec![0; 16 << 10];
    ledger[..8].fill(7);
    fs::write(folder.path().join(".kv-blocks.ledger"), ledger).unwrap();
    let options = StoreOptions { folder: Some(folder.path().into()), ..StoreOptions::default() };
    assert_eq!(budget_of(&Store::with_options(options).unwrap()), 16 * GIB);
}
