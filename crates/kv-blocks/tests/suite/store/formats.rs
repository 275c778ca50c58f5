//! A folder as format 1 wrote it, in `tests/samples/store-1`. It must keep opening: never rewrite it.

use std::fs;

use burn::tensor::{Device, Tensor};
use kv_blocks::{Kv, Pairing, Precision, Rope, Store, StoreOptions};

use super::quantized::identity_of;

#[test]
fn blocks_of_format_1_keep_their_keys_numbers_and_fingerprints() {
    let (folder, device) = (tempfile::tempdir().unwrap(), Device::flex());
    for entry in fs::read_dir("tests/samples/store-1").unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    let keys = Tensor::arange(0..64, &device).float().square().sin().reshape([1, 1, 8, 8]);
    let kv = Kv { values: -keys.clone(), keys };
    let identity =
        identity_of(&kv).with_retrieval(&Rope::new(Pairing::HalfSplit, 1e4, 8).unwrap()).unwrap();
    for (precision, bound) in
        [(Precision::Lossless, 1e-5), (Precision::Bits8, 0.02), (Precision::Bits4, 0.3)]
    {
        let options = StoreOptions {
            folder: Some(folder.path().into()),
            block_size: 8,
            precision,
            ..StoreOptions::default()
        };
        let store = Store::with_options(options).unwrap();
        let found = store.lookup(&identity, &[5; 8]).kv(&device).unwrap().unwrap();
        let errors =
            (found.keys - kv.keys.clone()).abs() + (found.values - kv.values.clone()).abs();
        assert!(errors.max().into_scalar::<f32>() < bound);
        assert!(
            store.retriever(&identity).unwrap().nearest(&kv.keys, 0, 1).unwrap()[0].score > 0.99
        );
    }
}
