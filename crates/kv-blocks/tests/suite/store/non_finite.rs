//! NaN and infinity are never cached or shared.

use std::fs;
use std::path::Path;

use burn::tensor::{DType, Device, s};
use kv_blocks::{Kv, Precision, Store, StoreOptions, eng, maintenance};

use super::mock_tier::MockTier;
use super::quantized::{identity_of, noisy};
use super::{block_files, checked_len, found, identity, insert, kv_of, on_disk, options, prompt};
use crate::bits;

/// `kv` with one value of one token replaced.
fn spoilt(kv: &Kv, token: usize, number: f32) -> Kv {
    Kv { keys: kv.keys.clone(), values: kv.values.clone().slice_fill(s![1, 1, token, 3], number) }
}

/// The same numbers, with no two of a row side by side.
fn strided(kv: &Kv) -> Kv {
    let side = |side: &burn::Tensor<4>| {
        let transposed = side.clone().swap_dims(2, 3).into_data();
        burn::Tensor::<4>::from_data(transposed, (&side.device(), side.dtype())).swap_dims(2, 3)
    };
    Kv { keys: side(&kv.keys), values: side(&kv.values) }
}

#[test]
fn no_tier_gets_the_block_or_those_after_it() {
    let cases = [
        (DType::F32, Precision::Lossless, f32::NAN),
        (DType::F16, Precision::Lossless, f32::INFINITY),
        (DType::BF16, Precision::Bits4, f32::NEG_INFINITY),
    ];
    for (dtype, precision, number) in cases {
        let good = noisy(0, [2, 12, 8, 8], dtype);
        let bad = spoilt(&good, 5, number);
        for bad in [strided(&bad), bad] {
            let folder = tempfile::tempdir().unwrap();
            let tier = MockTier::new();
            let options =
                StoreOptions { folder: Some(folder.path().into()), precision, ..tier.options() };
            let store = Store::with_options(options).unwrap();
            let cached = || {
                store.flush().unwrap();
                let in_ram = store.stats().paged.allocated_blocks().get() as usize;
                [in_ram, block_files(folder.path()).len(), tier.file_count()]
            };
            store.insert(&identity_of(&good), &[0; 12], &bad).unwrap();
            assert_eq!(cached(), [1; 3]);
            assert_eq!(store.stats().snapshot().non_finite_blocks, 1);
            store.insert(&identity_of(&good), &[0; 12], &good).unwrap();
            assert_eq!(cached(), [3; 3]);
        }
    }
}

#[test]
fn a_sequence_keeps_them_and_caches_again_once_they_are_cut_off() {
    let store = Store::with_options(options(None)).unwrap();
    let device = Device::flex();
    let tokens = prompt(1, 4);
    let mut sequence = store.lookup(&identity(), &tokens);
    sequence.append(&tokens[..7], &spoilt(&kv_of(&tokens[..7], 0, &device), 6, f32::NAN)).unwrap();
    for len in 8..=16 {
        sequence.append(&tokens[len - 1..len], &kv_of(&tokens[..len], len - 1, &device)).unwrap();
    }
    let given = spoilt(&kv_of(&tokens, 0, &device), 6, f32::NAN);
    assert_eq!(bits(&sequence.kv(&device).unwrap().unwrap()), bits(&given));
    assert_eq!(found(&store, &tokens), 4);

    sequence.truncate(6);
    sequence.append(&tokens[6..], &kv_of(&tokens, 6, &device)).unwrap();
    assert_eq!(found(&store, &tokens), 16);
}

#[test]
fn a_sequence_gives_back_its_own_numbers_where_the_store_has_others() {
    let store = Store::with_options(options(None)).unwrap();
    let device = Device::flex();
    let tokens = prompt(1, 2);
    let mut sequence = store.lookup(&identity(), &tokens);
    let good = kv_of(&tokens, 0, &device);
    store.insert(&identity(), &tokens, &spoilt(&good, 2, 0.5)).unwrap();
    sequence.extend(&tokens, &good).unwrap();
    assert_eq!(checked_len(&sequence, &tokens), 8);
}

/// Gives a block's file a NaN, and the checksum that goes with that.
fn poison(file: &Path) {
    let (kv, metadata) = eng::load(file, &Device::flex()).unwrap();
    eng::save(file, &spoilt(&kv, 0, f32::NAN), &metadata).unwrap();
}

#[test]
fn a_folder_that_holds_some_heals() {
    let tokens = prompt(1, 3);
    let healers: [&dyn Fn(&Path); 3] = [
        &|folder| assert_eq!(found(&on_disk(folder, 1 << 30), &tokens), 4),
        &|folder| insert(&on_disk(folder, 1 << 30), &tokens),
        &|folder| assert_eq!(maintenance::collect_garbage(folder, None, |_| {}).unwrap().blocks, 2),
    ];
    for heal in healers {
        let folder = tempfile::tempdir().unwrap();
        insert(&on_disk(folder.path(), 1 << 30), &tokens);
        poison(&block_files(folder.path())[1]);
        let faults = maintenance::verify(&folder, |_| {}).unwrap();
        assert!(faults[0].to_string().ends_with("it holds NaN or infinity"));
        heal(folder.path());
        assert!(maintenance::verify(&folder, |_| {}).unwrap().is_empty());
    }
}

#[test]
fn a_shared_tier_that_holds_some_heals() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = prompt(1, 1);
    insert(&on_disk(folder.path(), 1 << 30), &tokens);
    let file = &block_files(folder.path())[0];
    poison(file);
    let tier = MockTier::new();
    let name = file.file_name().unwrap().to_str().unwrap();
    tier.files.lock().unwrap().insert(name.into(), fs::read(file).unwrap());

    let store = tier.open();
    assert_eq!(found(&store, &tokens), 0);
    insert(&store, &tokens);
    store.flush().unwrap();
    assert_eq!(found(&tier.open(), &tokens), 4);
}
