//! Files that are not as they were written.

use std::fs;
use std::path::{Path, PathBuf};

use burn::tensor::Device;
use kv_blocks::maintenance;

use super::{block_files, found, identity, insert, kv_of, on_disk, prompt};

#[test]
fn a_damaged_block_is_a_counted_miss_and_is_written_again() {
    let other = tempfile::tempdir().unwrap();
    insert(&on_disk(other.path(), 1 << 30), &prompt(2, 2));
    let foreign = &block_files(other.path())[1];
    let edit = |path: &Path, change: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = fs::read(path).unwrap();
        change(&mut bytes);
        fs::write(path, bytes).unwrap();
    };
    let rename_checksum = |bytes: &mut Vec<u8>| {
        while let Some(at) = bytes.windows(9).position(|text| text == b"kindling_") {
            bytes[at] = b'x';
        }
    };
    type Spoiler<'a> = &'a dyn Fn(&[PathBuf]);
    let spoilers: [Spoiler<'_>; 7] = [
        &|files| edit(&files[1], &Vec::clear),
        &|files| edit(&files[1], &|bytes| bytes.truncate(3000)),
        &|files| edit(&files[1], &|bytes| bytes[4000] ^= 1),
        &|files| edit(&files[1], &|bytes| bytes[40] ^= 1),
        &|files| edit(&files[1], &rename_checksum),
        &|files| _ = fs::copy(&files[2], &files[1]).unwrap(),
        &|files| _ = fs::copy(foreign, &files[1]).unwrap(),
    ];
    for spoil in spoilers {
        let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 3));
        insert(&on_disk(folder.path(), 1 << 30), &tokens);
        spoil(&block_files(folder.path()));
        assert_eq!(maintenance::verify(&folder, |_| {}).unwrap().len(), 1);

        let store = on_disk(folder.path(), 1 << 30);
        assert_eq!(found(&store, &tokens), 4);
        let ssd = store.stats().ssd.snapshot();
        assert_eq!((ssd.errors, ssd.misses, ssd.loads, ssd.num_files), (1, 1, 1, 2));
        insert(&store, &tokens);
        store.flush().unwrap();
        // The damaged block, and the one after it, which this store had yet to verify.
        assert_eq!((found(&store, &tokens), store.stats().ssd.saves().get()), (12, 2));
    }
}

#[test]
fn garbage_is_what_is_damaged_or_unreachable_and_ours() {
    let folder = tempfile::tempdir().unwrap();
    insert(&on_disk(folder.path(), 1 << 30), &prompt(1, 4));
    let files = block_files(folder.path());
    fs::write(&files[1], "damaged").unwrap();
    let strangers = ["notes.eng", "0-root.eng"].map(|name| folder.path().join(name));
    strangers.iter().for_each(|path| fs::write(path, "mine").unwrap());

    assert_eq!(maintenance::collect_garbage(&folder, None, |_| {}).unwrap().blocks, 3);
    let contents = maintenance::inspect(&folder).unwrap();
    assert_eq!(
        (
            contents.total.blocks,
            contents.unreachable.blocks,
            contents.by_model["../org/model"].blocks
        ),
        (1, 0, 1)
    );
    assert!(files[0].exists() && strangers.iter().all(|path| path.exists()));
}

#[test]
fn a_folder_that_is_deleted_is_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let store = on_disk(&folder.path().join("store"), 1 << 30);
    for _ in 0..2 {
        assert_eq!(found(&store, &prompt(1, 2)), 0);
        insert(&store, &prompt(1, 2));
        store.flush().unwrap();
        assert_eq!((found(&store, &prompt(1, 2)), store.stats().ssd.num_files().get()), (8, 2));
        fs::remove_dir_all(folder.path().join("store")).unwrap();
    }
}

#[test]
fn inserting_replaces_damage_that_no_lookup_has_met() {
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 2));
    insert(&on_disk(folder.path(), 1 << 30), &tokens);
    let root = &block_files(folder.path())[0];
    let mut bytes = fs::read(root).unwrap();
    bytes[4000] ^= 1;
    let store = on_disk(folder.path(), 1 << 30);
    for damaged in [bytes, Vec::new()] {
        fs::write(root, damaged).unwrap();
        insert(&store, &tokens);
        store.flush().unwrap();
        assert!(maintenance::verify(&folder, |_| {}).unwrap().is_empty());
    }
}

#[test]
fn collecting_spares_a_block_that_is_healed_meanwhile() {
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 1));
    insert(&on_disk(folder.path(), 1 << 30), &tokens);
    fs::write(&block_files(folder.path())[0], "").unwrap();
    let heal = |_| insert(&on_disk(folder.path(), 1 << 30), &tokens);
    assert_eq!(maintenance::collect_garbage(&folder, None, heal).unwrap().blocks, 0);
}

#[test]
fn a_live_sequence_writes_again_what_it_lost() {
    let (folder, tokens) = (tempfile::tempdir().unwrap(), prompt(1, 3));
    let store = on_disk(folder.path(), 1 << 30);
    let mut sequence = store.lookup(&identity(), &tokens);
    for len in [8, 12] {
        block_files(folder.path()).iter().for_each(|file| fs::remove_file(file).unwrap());
        sequence
            .extend(&tokens[..len], &kv_of(&tokens[..len], sequence.len(), &Device::flex()))
            .unwrap();
        store.flush().unwrap();
        assert_eq!(found(&store, &tokens), len);
    }
}
