//! A tier of a user's own. A real server is tested in the workspace's `tests`.

use kv_blocks::{Store, StoreOptions};

use super::mock_tier::MockTier;
use super::{BLOCK, checked_len, identity, insert, options};

#[test]
fn whatever_happens_to_a_shared_file_it_is_a_miss_and_is_mended() {
    let tier = MockTier::new();
    let tokens: Vec<_> = (0..3 * BLOCK as u32).collect();
    insert(&tier.open(), &tokens);
    type Spoiler = fn(&mut Vec<u8>, &[u8]);
    let spoilers: [Spoiler; 5] = [
        |bytes, _| bytes.clear(),
        |bytes, _| bytes.truncate(bytes.len() - 1),
        |bytes, _| bytes[20] ^= 1,
        |bytes, _| *bytes.last_mut().unwrap() ^= 1,
        |bytes, other| *bytes = other.into(),
    ];
    for spoil in spoilers {
        assert_eq!(checked_len(&tier.open().lookup(&identity(), &tokens), &tokens), tokens.len());
        let mut files = tier.files.lock().unwrap();
        let other = files.values().next_back().unwrap().clone();
        spoil(files.values_mut().next().unwrap(), &other);
        drop(files);
        let store = tier.open();
        assert!(checked_len(&store.lookup(&identity(), &tokens), &tokens) < tokens.len());
        let stats = store.stats().shared.snapshot();
        assert_eq!((stats.misses, stats.errors), (1, 1));
        insert(&store, &tokens);
        store.flush().unwrap();
    }
}

#[test]
fn a_whole_prefix_that_expires_or_rots_is_uploaded_again_at_once() {
    let tier = MockTier::new();
    let tokens: Vec<_> = (0..30 * BLOCK as u32).collect();
    let store = Store::with_options(StoreOptions {
        shared: Some(tier.clone()),
        memory_budget: 0,
        ..options(None)
    })
    .unwrap();
    let spoilers: [fn(&MockTier); 3] = [
        |_| {},
        |tier| tier.files.lock().unwrap().clear(),
        |tier| {
            for file in tier.files.lock().unwrap().values_mut() {
                file.clear();
            }
        },
    ];
    for spoil in spoilers {
        spoil(&tier);
        assert!(store.lookup(&identity(), &tokens).is_empty());
        insert(&store, &tokens);
        store.flush().unwrap();
        assert_eq!(checked_len(&store.lookup(&identity(), &tokens), &tokens), tokens.len());
    }
}
