//! A flush is `Ok` only if all that was given before it is stored.

use std::fs::File;
use std::io;
use std::sync::{Arc, Barrier};

use burn::tensor::Device;
use kv_blocks::{Error, Store, StoreOptions};

use super::mock_tier::MockTier;
use super::{
    BLOCK, BLOCK_BYTES, block_files, found, identity, insert, kv_of, on_disk, options, prompt,
};

fn flush_on_another_thread(store: &Store) -> Result<(), Error> {
    std::thread::scope(|scope| scope.spawn(|| store.flush()).join().unwrap())
}

#[test]
fn every_flush_reports_both_tiers_until_the_failures_are_discarded() {
    let folder = tempfile::tempdir().unwrap();
    let tier = MockTier::new();
    tier.puts.fail();
    let store = tier.open_with_tight_disk(folder.path());
    insert(&store, &prompt(1, 12));
    for outcome in [flush_on_another_thread(&store), store.flush(), flush_on_another_thread(&store)]
    {
        let Err(Error::BothTiersFailed { disk, shared }) = outcome else { panic!("{outcome:?}") };
        assert!(matches!(*disk, Error::WritesFailed { count: 3, .. }));
        assert!(
            matches!(*shared, Error::NotShared { count: 12, ref cause } if cause == "the tier is down")
        );
    }
    assert_eq!(store.discard_failed_writes(), 15);
    store.flush().unwrap();
}

#[test]
fn a_flush_stores_what_failed_once_the_tier_is_back() {
    let tier = MockTier::new();
    tier.puts.fail();
    let store = tier.open();
    insert(&store, &prompt(1, 3));
    assert!(store.flush().is_err());
    tier.puts.heal();
    store.flush().unwrap();
    assert_eq!(found(&tier.open(), &prompt(1, 3)), 12);
}

#[test]
fn a_block_that_has_left_ram_must_be_given_again() {
    let tier = MockTier::new();
    tier.puts.fail();
    let store = Store::with_options(StoreOptions { memory_budget: 0, ..tier.options() }).unwrap();
    insert(&store, &prompt(1, 3));
    assert!(store.flush().is_err());
    tier.puts.heal();
    assert!(matches!(store.flush(), Err(Error::NotShared { count: 3, .. })));
    insert(&store, &prompt(1, 3));
    store.flush().unwrap();
    assert_eq!(tier.file_count(), 3);
}

#[test]
fn a_discard_covers_a_retry_that_is_under_way() {
    let tier = MockTier::new();
    tier.puts.fail();
    let store = tier.open();
    insert(&store, &prompt(1, 1));
    assert!(store.flush().is_err());
    let meeting = Arc::new(Barrier::new(2));
    let in_tier = Arc::clone(&meeting);
    tier.puts.intercept(move |_| {
        in_tier.wait();
        in_tier.wait();
        Err(io::Error::other("still down"))
    });
    std::thread::scope(|scope| {
        scope.spawn(|| store.flush());
        meeting.wait();
        assert_eq!(store.discard_failed_writes(), 1);
        tier.puts.fail();
        meeting.wait();
    });
    store.flush().unwrap();
}

#[test]
fn uploads_that_have_left_ram_are_made_from_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let tier = MockTier::new();
    tier.puts.fail();
    let options = StoreOptions {
        folder: Some(folder.path().into()),
        memory_budget: 0,
        queue_budget: 3 * BLOCK_BYTES,
        ..tier.options()
    };
    let store = Store::with_options(options).unwrap();
    insert(&store, &prompt(1, 20));
    assert!(matches!(store.flush(), Err(Error::NotShared { count: 20, .. })));
    tier.puts.heal();
    store.flush().unwrap();
    assert_eq!(found(&tier.open(), &prompt(1, 20)), 80);
}

#[test]
fn a_passing_failure_is_made_good_without_a_flush() {
    let tier = MockTier::new();
    tier.puts
        .intercept(|earlier| if earlier == 0 { Err(io::Error::other("once")) } else { Ok(()) });
    insert(&tier.open(), &prompt(1, 5));
    assert_eq!(found(&tier.open(), &prompt(1, 5)), 20);
}

#[test]
fn a_prefix_that_ram_served_is_written_again_if_a_file_is_gone() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::with_options(options(Some(folder.path()))).unwrap();
    let tokens = prompt(1, 4);
    insert(&store, &tokens[..12]);
    store.flush().unwrap();
    std::fs::remove_file(&block_files(folder.path())[0]).unwrap();
    let mut sequence = store.lookup(&identity(), &tokens);
    sequence.append(&tokens[12..], &kv_of(&tokens, 12, &Device::flex())).unwrap();
    store.flush().unwrap();
    assert_eq!(found(&on_disk(folder.path(), 1 << 30), &tokens), 16);
}

#[test]
fn uploads_past_the_queues_budget_are_made_later() {
    let endings: [fn(Store); 2] = [|store| store.flush().unwrap(), drop];
    for end in endings {
        let tier = MockTier::new();
        let store =
            Store::with_options(StoreOptions { queue_budget: 0, ..tier.options() }).unwrap();
        insert(&store, &prompt(1, 40));
        end(store);
        assert_eq!((tier.file_count(), tier.puts.count()), (40, 40));
    }
}

#[test]
fn one_upload_that_fails_or_panics_costs_no_other() {
    let tier = MockTier::new();
    tier.puts.intercept(|earlier| match earlier {
        0 => Err(io::Error::other("once")),
        2 => panic!("the tier has a bug"),
        _ => Ok(()),
    });
    // Nothing is left in RAM for the flush to try again.
    let store = Store::with_options(StoreOptions { memory_budget: 0, ..tier.options() }).unwrap();
    insert(&store, &prompt(1, 5));
    assert!(matches!(store.flush(), Err(Error::NotShared { count: 2, .. })));
    assert_eq!(tier.file_count(), 3);
}

#[test]
fn a_busy_tier_is_called_again() {
    let tier = MockTier::new();
    let busy_at_first =
        |earlier| if earlier < 3 { Err(io::ErrorKind::ResourceBusy.into()) } else { Ok(()) };
    tier.puts.intercept(busy_at_first);
    tier.gets.intercept(busy_at_first);
    insert(&tier.open(), &prompt(1, 2));
    assert_eq!(found(&tier.open(), &prompt(1, 2)), 8);
}

#[test]
fn a_growing_sequence_has_each_block_fail_once() {
    let folder = tempfile::tempdir().unwrap();
    let tier = MockTier::new();
    tier.puts.fail();
    let store = tier.open_with_tight_disk(folder.path());
    let tokens = prompt(1, 40);
    let mut sequence = store.lookup(&identity(), &tokens);
    for len in (BLOCK..=tokens.len()).step_by(BLOCK) {
        let kv = kv_of(&tokens[..len], sequence.len(), &Device::flex());
        sequence.extend(&tokens[..len], &kv).unwrap();
        assert!(store.flush().is_err());
        if len > 20 * BLOCK {
            store.discard_failed_writes();
        }
    }
    let stats = store.stats().snapshot();
    assert_eq!(
        (stats.ssd.saves, stats.ssd.saves_persisted, stats.ssd.ssd_write_drops),
        (40, 9, 31)
    );
    assert_eq!((stats.shared.saves, stats.shared.saves_failed), (40, 40));
}

#[test]
fn a_later_sequence_stores_a_prefix_that_failed() {
    let tier = MockTier::new();
    tier.puts.fail();
    let store = tier.open();
    let tokens = prompt(1, 3);
    insert(&store, &tokens[..8]);
    assert!(store.flush().is_err());
    tier.puts.heal();
    let mut sequence = store.lookup(&identity(), &tokens);
    sequence.append(&tokens[8..], &kv_of(&tokens, 8, &Device::flex())).unwrap();
    drop((sequence, store));
    assert_eq!(tier.file_count(), 3);
}

#[test]
#[ignore = "waits 30 s for a lock"]
fn a_folder_that_stays_locked_costs_one_time_out() {
    let folder = tempfile::tempdir().unwrap();
    drop(on_disk(folder.path(), 1 << 30));
    let ledger = File::open(folder.path().join(".kv-blocks.ledger")).unwrap();
    ledger.lock().unwrap();
    let store = Store::with_options(options(Some(folder.path()))).unwrap();
    insert(&store, &prompt(1, 200));
    // A second wait for the lock would get it, and write the blocks that were left.
    let outcome = std::thread::scope(|scope| {
        let flush = scope.spawn(|| store.flush());
        while store.stats().ssd.errors().get() == 0 {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        std::thread::sleep(std::time::Duration::from_secs(3));
        ledger.unlock().unwrap();
        flush.join().unwrap()
    });
    assert!(matches!(outcome, Err(Error::WritesFailed { count: 200, .. })));
    store.flush().unwrap();
    assert_eq!(block_files(folder.path()).len(), 200);
}
