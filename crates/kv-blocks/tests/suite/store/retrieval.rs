use burn::tensor::{DType, Device};
use kv_blocks::{ApproximateContext, Kv, Pairing, Passage, Precision, Rope, Store, StoreOptions};

use super::options;
use super::quantized::{identity_of, noisy};

const BLOCK: usize = 48;

fn document(number: u32) -> Kv {
    noisy(number, [5, 2 * BLOCK, 32, 2], DType::F32)
}

#[test]
fn an_excerpt_finds_its_block_through_restarts_and_evictions() {
    let (folder, device, rope) = (
        tempfile::tempdir().unwrap(),
        Device::flex(),
        Rope::new(Pairing::HalfSplit, 1e4, 32).unwrap(),
    );
    let identity = identity_of(&document(0)).with_retrieval(&rope).unwrap();
    let open = |disk_budget| {
        Store::with_options(StoreOptions {
            disk_budget,
            block_size: BLOCK,
            ..options(Some(folder.path()))
        })
        .unwrap()
    };
    // Sixteen tokens of a document's second block, turned to position 0.
    let query = |number| {
        let Kv { keys, values } = document(number);
        let kv = Kv { keys: keys.narrow(2, 60, 16), values: values.narrow(2, 60, 16) };
        let moved =
            ApproximateContext::compose(&[Passage { kv, position: 60 }], &rope, &device).unwrap();
        moved.approximate_kv().keys.clone().narrow(0, 0, 4)
    };
    let first = open(1 << 30);
    let mut retriever = first.retriever(&identity).unwrap();
    assert!(retriever.nearest(&query(0), 0, 3).unwrap().is_empty());
    for number in 0..8 {
        first.insert(&identity, &[number; 2 * BLOCK], &document(number)).unwrap();
    }
    first
        .insert(&identity.with_tenant("other"), &[99; 2 * BLOCK], &document(3))
        .and_then(|()| first.flush())
        .unwrap();

    for retriever in [&mut retriever, &mut open(1 << 30).retriever(&identity).unwrap()] {
        for number in 0..8 {
            let found = retriever.nearest(&query(number), 0, 99).unwrap();
            let (tokens, passage) = retriever.load(found[0], &device).unwrap().unwrap();
            assert_eq!((found.len(), tokens, passage.position), (16, vec![number; BLOCK], BLOCK));
            assert_eq!(
                passage.kv.keys.into_data(),
                document(number).keys.narrow(2, BLOCK, BLOCK).into_data()
            );
        }
    }
    let mut of_other = first.retriever(&identity.with_tenant("other")).unwrap();
    let theirs = of_other.nearest(&query(3), 0, 99).unwrap();
    assert!(theirs.len() == 2 && retriever.load(theirs[0], &device).unwrap().is_none());
    assert!(
        first.retriever(&identity_of(&document(0))).is_err()
            && retriever.nearest(&query(0).narrow(0, 0, 3), 0, 1).is_err()
    );

    let small = StoreOptions {
        memory_budget: 100_000,
        block_size: BLOCK,
        precision: Precision::Bits4,
        ..StoreOptions::default()
    };
    let small = Store::with_options(small).unwrap();
    let mut retriever = small.retriever(&identity).unwrap();
    for number in 0..8 {
        small.insert(&identity, &[number; 2 * BLOCK], &document(number)).unwrap();
        let found = retriever.nearest(&query(number), 0, 99).unwrap();
        assert_eq!(found.len() as u64, small.stats().paged.snapshot().allocated_blocks);
        assert_eq!(retriever.load(found[0], &device).unwrap().unwrap().0[0], number);
    }
    assert!(small.stats().paged.snapshot().evictions > 0);
}
