use std::fs;
use std::path::Path;

use burn::tensor::Device;
use kindling_tensor::test_on_backends;
use kv_blocks::{BlockPool, Error};

use crate::{bits, counting};

test_on_backends!(a_pool_comes_back_as_it_was);

fn pool_of(tokens: usize, device: &Device) -> BlockPool {
    let mut pool = BlockPool::with_block_size("../org/model", 4).unwrap().for_agent("agent \"7\"");
    pool.segment(&counting([2, 2, tokens, 3], device)).unwrap();
    pool
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// The sample must keep opening: never rewrite it.
#[test]
fn a_pool_of_format_1_comes_back() {
    let device = Device::flex();
    let pool = BlockPool::load("tests/samples/pool-1", &device).unwrap();
    assert_eq!((pool.model_id(), pool.block_size(), pool.blocks().len()), ("../org/model", 4, 2));
    assert_eq!(bits(&pool.assemble().unwrap()), bits(&counting([2, 2, 6, 3], &device)));
}

fn a_pool_comes_back_as_it_was(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let mut pool = pool_of(6, device);
    pool.append(&counting([2, 2, 3, 3], device)).unwrap();
    pool.save(folder.path().join("new/folder")).unwrap();

    let loaded = BlockPool::load(folder.path().join("new/folder"), device).unwrap();
    assert_eq!(
        (loaded.model_id(), loaded.agent_id(), loaded.block_size()),
        ("../org/model", "agent \"7\"", 4)
    );
    assert_eq!(
        loaded.blocks().iter().map(|block| block.tokens()).collect::<Vec<_>>(),
        [0..4, 4..6, 6..9]
    );
    assert_eq!(bits(&loaded.assemble().unwrap()), bits(&pool.assemble().unwrap()));
}

#[test]
fn saving_again_replaces_the_pool_and_nothing_else() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::flex());
    for name in ["block-1-2.eng", "notes.txt"] {
        fs::write(folder.path().join(name), "mine").unwrap();
    }
    pool_of(11, &device).save(&folder).unwrap();
    pool_of(3, &device).save(&folder).unwrap();
    assert!(matches!(BlockPool::new("model").save(&folder), Err(Error::Empty)));
    assert_eq!(
        names(folder.path()),
        [".pool.lock", "block-0001-00000.eng", "block-1-2.eng", "notes.txt"]
    );
    assert_eq!(BlockPool::load(&folder, &device).unwrap().tokens(), 3);
}

#[test]
fn a_save_that_was_cut_short_leaves_the_earlier_pool() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::flex());
    pool_of(7, &device).save(&folder).unwrap();
    let file = |name| folder.path().join(name);
    fs::copy(file("block-0000-00001.eng"), file("block-0001-00001.eng")).unwrap();
    assert_eq!(BlockPool::load(&folder, &device).unwrap().tokens(), 7);
}

#[test]
fn missing_and_foreign_blocks_are_named() {
    let ([ours, theirs], device) = ([(); 2].map(|()| tempfile::tempdir().unwrap()), Device::flex());
    let refusal = || BlockPool::load(&ours, &device).unwrap_err().to_string();
    assert!(refusal().contains("no file for block 0"));
    pool_of(11, &device).save(&ours).unwrap();
    pool_of(11, &device).save(&theirs).unwrap();
    let second = "block-0000-00001.eng";
    fs::copy(theirs.path().join(second), ours.path().join(second)).unwrap();
    assert!(refusal().contains("block 1 is another block, or of another save"));
    fs::remove_file(ours.path().join(second)).unwrap();
    assert!(refusal().contains("only 2 of its 3 blocks"));
}

#[test]
fn threads_take_turns_at_a_folder() {
    let (folder, pool) = (tempfile::tempdir().unwrap(), pool_of(11, &Device::flex()));
    pool.save(&folder).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..10).for_each(|_| pool.save(&folder).unwrap()));
            scope.spawn(|| {
                (0..20).for_each(|_| {
                    assert_eq!(BlockPool::load(&folder, &Device::flex()).unwrap().tokens(), 11)
                })
            });
        }
    });
}
