//! Random operations beside a set of prefixes, and many threads at once.

use std::collections::HashSet;

use burn::tensor::Device;
use kv_blocks::{Sequence, Store, StoreOptions};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rand_mt::Mt;

use super::{
    BLOCK, BLOCK_BYTES, TIGHT, bytes_in, checked_len, found, identity, insert, kv_of, options,
};
use crate::runner;

#[derive(Clone, Debug)]
enum Step {
    Insert(Vec<u32>),
    Lookup(Vec<u32>),
    Resume(Vec<u32>),
    Extend(Index, Vec<u32>),
    Append(Index, Vec<u32>),
    Fork(Index),
    Truncate(Index, usize),
    Drop(Index),
    Restart,
}

fn step() -> impl Strategy<Value = Step> {
    // Mostly zeros, so that prompts share prefixes.
    let tokens = |most| vec(prop_oneof![6 => Just(0), 1 => 1..3u32], 0..most);
    prop_oneof![
        3 => tokens(22).prop_map(Step::Insert),
        2 => tokens(22).prop_map(Step::Lookup),
        2 => tokens(22).prop_map(Step::Resume),
        3 => (any::<Index>(), tokens(8)).prop_map(|(which, more)| Step::Extend(which, more)),
        3 => (any::<Index>(), tokens(8)).prop_map(|(which, more)| Step::Append(which, more)),
        2 => any::<Index>().prop_map(Step::Fork),
        2 => (any::<Index>(), 0..14usize).prop_map(|(which, len)| Step::Truncate(which, len)),
        2 => any::<Index>().prop_map(Step::Drop),
        1 => Just(Step::Restart),
    ]
}

/// With room for everything the store finds just what the model has; with less, never more.
fn run(options: &StoreOptions, has_room: bool, steps: Vec<Step>) {
    let (mut store, mut stored) = (Store::with_options(options.clone()).unwrap(), HashSet::new());
    let mut live: Vec<(Sequence, Vec<u32>)> = Vec::new();
    let prefixes = |tokens: &[u32]| {
        (BLOCK..=tokens.len()).step_by(BLOCK).map(|len| tokens[..len].to_vec()).collect::<Vec<_>>()
    };
    for step in steps {
        let cached = |store: &Store, live: &[(Sequence, Vec<u32>)]| {
            live.iter()
                .map(|(_, tokens)| store.cached_tokens(&identity(), tokens))
                .collect::<Vec<_>>()
        };
        match &step {
            Step::Insert(tokens) => {
                let _ = store.flush();
                let in_use = cached(&store, &live);
                insert(&store, tokens);
                stored.extend(prefixes(tokens));
                let _ = store.flush();
                assert!(
                    in_use
                        .iter()
                        .zip(cached(&store, &live))
                        .all(|(before, after)| after >= *before),
                    "a block in use was evicted"
                );
            }
            Step::Lookup(tokens) | Step::Resume(tokens) => {
                let (sequence, most) = match step {
                    Step::Lookup(_) => (store.lookup(&identity(), tokens), tokens.len()),
                    _ => (store.resume(&identity(), tokens), tokens.len().saturating_sub(1)),
                };
                let expected = most.min(
                    prefixes(tokens).iter().take_while(|prefix| stored.contains(*prefix)).count()
                        * BLOCK,
                );
                assert!(sequence.len() == expected || (!has_room && sequence.len() < expected));
                let tokens = tokens[..sequence.len()].to_vec();
                live.push((sequence, tokens));
            }
            Step::Restart => {
                live.clear();
                assert!(store.flush().is_ok() || !has_room);
                store = Store::with_options(options.clone()).unwrap();
                stored.retain(|_| options.folder.is_some());
            }
            _ if live.is_empty() => {}
            Step::Extend(which, more) | Step::Append(which, more) => {
                let (sequence, tokens) = which.get_mut(&mut live);
                tokens.extend(more);
                let kv = kv_of(tokens, sequence.len(), &Device::flex());
                match step {
                    Step::Extend(..) => sequence.extend(&*tokens, &kv).unwrap(),
                    _ => sequence.append(more, &kv).unwrap(),
                }
                stored.extend(prefixes(tokens));
            }
            Step::Fork(which) => live.push((which.get(&live).0.fork(), which.get(&live).1.clone())),
            Step::Truncate(which, len) => {
                let (sequence, tokens) = which.get_mut(&mut live);
                sequence.truncate(*len);
                tokens.truncate(*len);
            }
            Step::Drop(which) => drop(live.remove(which.index(live.len()))),
        }
        live.iter()
            .for_each(|(sequence, tokens)| assert_eq!(checked_len(sequence, tokens), tokens.len()));
        assert!(store.stats().ssd.hot_cache_size_bytes().get() <= options.memory_budget);
    }
    live.clear();
    assert!(store.flush().is_ok() || !has_room);
    let (paged, ssd) = (store.stats().paged.snapshot(), store.stats().ssd.snapshot());
    assert_eq!((paged.shared_blocks, store.stats().blocks_in_use.get()), (0, 0));
    assert!(options.folder.as_deref().map_or(0, bytes_in) <= options.disk_budget);
    if has_room {
        assert_eq!(
            ssd.num_files.max(paged.allocated_blocks),
            stored.len() as u64,
            "equal prefixes are stored once"
        );
    }
}

#[test]
fn follows_a_set_of_prefixes() {
    let check = |([has_folder, has_room, has_memory], steps): ([bool; 3], Vec<Step>)| {
        let folder = tempfile::tempdir().unwrap();
        let mut options = options(has_folder.then_some(folder.path()));
        if !has_room {
            (options.memory_budget, options.disk_budget, options.queue_budget) =
                (5 * BLOCK_BYTES, TIGHT, 2 * BLOCK_BYTES);
        }
        if has_folder && !has_memory {
            options.memory_budget = 0;
        }
        run(&options, has_room, steps);
        Ok(())
    };
    runner(120).run(&(any::<[bool; 3]>(), vec(step(), 1..40)), check).unwrap();
}

#[test]
fn many_threads_on_two_stores_in_one_small_folder() {
    let folder = tempfile::tempdir().unwrap();
    let options = StoreOptions {
        memory_budget: 6 * BLOCK_BYTES,
        disk_budget: 2 * TIGHT,
        queue_budget: 3 * BLOCK_BYTES,
        ..options(Some(folder.path()))
    };
    let stores = [(); 2].map(|()| Store::with_options(options.clone()).unwrap());
    let serve = |seed: u32| {
        let (mut random, store) = (Mt::new(seed), &stores[seed as usize % 2]);
        for _ in 0..60 {
            let tokens: Vec<_> = (0..=random.next_u32() % 20)
                .map(|_| u32::from(random.next_u32() % 9 == 0))
                .collect();
            let mut sequence = store.resume(&identity(), &tokens).fork();
            sequence
                .extend(&tokens, &kv_of(&tokens, checked_len(&sequence, &tokens), &Device::flex()))
                .unwrap();
            assert_eq!(checked_len(&sequence, &tokens), tokens.len());
            if random.next_u32() % 8 == 0 {
                let _ = store.flush();
            }
        }
    };
    std::thread::scope(|scope| (0..12).for_each(|seed| drop(scope.spawn(move || serve(seed)))));

    for store in &stores {
        let _ = store.flush();
        let (ssd, prefix) = (store.stats().ssd.snapshot(), store.stats().prefix.snapshot());
        assert_eq!(
            (ssd.errors, ssd.saves, prefix.total_queries),
            (0, ssd.saves_persisted + ssd.ssd_write_drops, 360)
        );
        store.discard_failed_writes();
        assert!(ssd.evictions > 0 && ssd.loads > 0 && prefix.hits > 0);
    }
    assert!(bytes_in(folder.path()) <= 2 * TIGHT);
    insert(&stores[0], &[5; 8]);
    stores[0].flush().unwrap();
    assert_eq!(found(&stores[1], &[5; 8]), 8);
}
