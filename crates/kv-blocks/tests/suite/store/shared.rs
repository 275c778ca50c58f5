//! A tier of a user's own. A real server is tested in the workspace's `tests`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use kv_blocks::{Store, StoreOptions, Tier};

use super::{BLOCK, checked_len, identity, insert, options};

#[derive(Debug, Default)]
struct InMemory(Mutex<BTreeMap<String, Vec<u8>>>);

impl Tier for InMemory {
    fn get(&self, name: &str, _: Instant) -> io::Result<Option<(u64, Box<dyn Read + '_>)>> {
        let bytes = self.0.lock().unwrap().get(name).cloned();
        Ok(bytes.map(|bytes| (bytes.len() as u64, Box::new(io::Cursor::new(bytes)) as _)))
    }

    fn contains(&self, name: &str, _: Instant) -> io::Result<bool> {
        Ok(self.0.lock().unwrap().contains_key(name))
    }

    fn put(&self, name: &str, bytes: Vec<u8>, _: Instant) -> io::Result<()> {
        self.0.lock().unwrap().insert(name.into(), bytes);
        Ok(())
    }
}

#[test]
fn whatever_happens_to_a_shared_file_it_is_a_miss_and_is_mended() {
    let (tier, tokens) = (Arc::new(InMemory::default()), (0..3 * BLOCK as u32).collect::<Vec<_>>());
    let open = || {
        Store::with_options(StoreOptions { shared: Some(tier.clone()), ..options(None) }).unwrap()
    };
    insert(&open(), &tokens);
    type Spoiler = fn(&mut Vec<u8>, &[u8]);
    let spoilers: [Spoiler; 5] = [
        |bytes, _| bytes.clear(),
        |bytes, _| bytes.truncate(bytes.len() - 1),
        |bytes, _| bytes[20] ^= 1,
        |bytes, _| *bytes.last_mut().unwrap() ^= 1,
        |bytes, other| *bytes = other.into(),
    ];
    for spoil in spoilers {
        assert_eq!(checked_len(&open().lookup(&identity(), &tokens), &tokens), tokens.len());
        let mut files = tier.0.lock().unwrap();
        let other = files.values().next_back().unwrap().clone();
        spoil(files.values_mut().next().unwrap(), &other);
        drop(files);
        let store = open();
        assert!(checked_len(&store.lookup(&identity(), &tokens), &tokens) < tokens.len());
        let stats = store.stats().shared.snapshot();
        assert_eq!((stats.misses, stats.errors), (1, 1));
        insert(&store, &tokens);
        store.flush().unwrap();
    }
}

#[test]
fn a_whole_prefix_that_expires_or_rots_is_uploaded_again_at_once() {
    let (tier, tokens) =
        (Arc::new(InMemory::default()), (0..30 * BLOCK as u32).collect::<Vec<_>>());
    let store = Store::with_options(StoreOptions {
        shared: Some(tier.clone()),
        memory_budget: 0,
        ..options(None)
    })
    .unwrap();
    let spoilers: [fn(&InMemory); 3] = [
        |_| {},
        |tier| tier.0.lock().unwrap().clear(),
        |tier| tier.0.lock().unwrap().values_mut().for_each(Vec::clear),
    ];
    for spoil in spoilers {
        spoil(&tier);
        assert!(store.lookup(&identity(), &tokens).is_empty());
        insert(&store, &tokens);
        store.flush().unwrap();
        assert_eq!(checked_len(&store.lookup(&identity(), &tokens), &tokens), tokens.len());
    }
}
