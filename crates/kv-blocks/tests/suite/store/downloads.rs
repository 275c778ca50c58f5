//! Lookups in a shared tier that is slow, stuck or broken.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use kv_blocks::{Store, StoreOptions};

use super::mock_tier::MockTier;
use super::{BLOCK, BLOCK_BYTES, found, identity, insert, on_disk, prompt};

fn tier_with(tokens: &[u32]) -> Arc<MockTier> {
    let tier = MockTier::new();
    insert(&tier.open(), tokens);
    tier
}

#[test]
fn a_panic_is_a_miss_and_pins_nothing() {
    let tier = tier_with(&prompt(1, 4));
    tier.gets.intercept(|_| panic!("the tier has a bug"));
    let options = StoreOptions { memory_budget: 4 * BLOCK_BYTES, ..tier.options() };
    let store = Store::with_options(options).unwrap();
    insert(&store, &prompt(1, 3));
    assert_eq!(found(&store, &prompt(1, 4)), 12);
    assert_eq!(store.stats().shared.errors().get(), 1);
    insert(&store, &prompt(2, 4));
    assert_eq!(store.cached_tokens(&identity(), &prompt(2, 4)), 16);
}

#[test]
fn a_lookup_returns_what_has_arrived_while_the_tier_is_stuck() {
    let tokens = prompt(1, 4);
    let tier = tier_with(&tokens);
    let gate = Arc::new(RwLock::new(()));
    let _closed = gate.write().unwrap();
    let waiting_room = Arc::clone(&gate);
    tier.gets.intercept(move |earlier| {
        if earlier > 0 {
            drop(waiting_room.read());
        }
        Ok(())
    });
    let options = StoreOptions { shared_deadline: Duration::from_secs(1), ..tier.options() };
    assert_eq!(found(&Store::with_options(options).unwrap(), &tokens), BLOCK);
}

#[test]
fn what_is_downloaded_is_kept_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = prompt(1, 4);
    let tier = tier_with(&tokens);
    let options = StoreOptions { folder: Some(folder.path().into()), ..tier.options() };
    let store = Store::with_options(options).unwrap();
    assert_eq!(found(&store, &tokens), 16);
    store.flush().unwrap();
    assert_eq!(found(&on_disk(folder.path(), 1 << 30), &tokens), 16);
    assert_eq!(tier.puts.count(), 4);
}

#[test]
fn lookups_of_one_prefix_share_its_downloads() {
    let tokens = prompt(1, 4);
    let tier = tier_with(&tokens);
    let options = StoreOptions { shared_deadline: Duration::from_secs(60), ..tier.options() };
    let store = Store::with_options(options).unwrap();
    let stats = Arc::clone(store.stats());
    tier.gets.intercept(move |_| {
        // Until every lookup has pinned its blocks, or at least a second one has.
        while stats.paged.shared_blocks().get() == 0 {
            thread::yield_now();
        }
        Ok(())
    });
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(found(&store, &tokens), 16));
        }
    });
    assert_eq!(tier.gets.count(), 4);
    assert_eq!(store.stats().shared.loads().get(), 4);
}

#[test]
fn leading_blocks_arrive_over_a_link_too_slow_for_all() {
    let tokens = prompt(1, 16);
    let tier = tier_with(&tokens);
    // A block has the link to itself for 300 ms, or shares it for longer.
    let running = AtomicUsize::new(0);
    tier.gets.intercept(move |_| {
        running.fetch_add(1, Ordering::SeqCst);
        for _ in 0..30 {
            thread::sleep(Duration::from_millis(10) * running.load(Ordering::SeqCst) as u32);
        }
        running.fetch_sub(1, Ordering::SeqCst);
        Ok(())
    });
    let store = tier.open();
    let first = found(&store, &tokens);
    assert!(first >= 2 * BLOCK, "{first} tokens");
    assert!(found(&store, &tokens) > first, "the next lookup goes on from there");
}

#[test]
fn a_download_that_the_disk_has_no_room_for_fails_no_flush() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = prompt(1, 12);
    let tier = tier_with(&tokens);
    let store = tier.open_with_tight_disk(folder.path());
    assert_eq!(found(&store, &tokens), 48);
    store.flush().unwrap();
    insert(&store, &tokens);
    assert!(store.flush().is_err(), "now they were given");
}

#[test]
fn a_distant_tier_is_asked_for_many_blocks_at_once() {
    let tokens = prompt(1, 9);
    let tier = tier_with(&tokens);
    tier.gets.intercept(|_| {
        thread::sleep(Duration::from_secs(1));
        Ok(())
    });
    let options = StoreOptions { shared_deadline: Duration::from_millis(3500), ..tier.options() };
    let store = Store::with_options(options).unwrap();
    assert_eq!(found(&store, &prompt(2, 1)), 0);
    assert_eq!(found(&store, &tokens), 36);
}
