use burn::tensor::{DType, Device, Tensor, TensorData};
use kv_blocks::{Identity, Kv, Model, Precision, Store, StoreOptions, eng, maintenance};
use proptest::sample::select;
use rand_mt::Mt;

use super::{model, options};
use crate::{bits, runner};

/// Noise of up to 1 about a mean for each channel that is far larger.
pub(super) fn noisy(
    seed: u32,
    [layers, tokens, key_dim, value_dim]: [usize; 4],
    dtype: DType,
) -> Kv {
    let mut random = Mt::new(seed);
    let [keys, values] = [key_dim, value_dim].map(|dim| {
        let numbers = (0..layers * 2 * tokens * dim)
            .map(|at| (at % dim % 5) as f32 * 4.0 + (random.next_u32() % 2001) as f32 / 1e3 - 1.0);
        Tensor::<4>::from_data(
            TensorData::new(numbers.collect(), [layers, 2, tokens, dim]),
            &Device::flex(),
        )
        .cast(dtype)
    });
    Kv { keys, values }
}

pub(super) fn identity_of(kv: &Kv) -> Identity {
    Identity::new(&Model { geometry: kv.geometry().unwrap(), ..model() }).unwrap()
}

fn part(kv: &Kv, start: usize, len: usize) -> Kv {
    Kv {
        keys: kv.keys.clone().narrow(2, start, len),
        values: kv.values.clone().narrow(2, start, len),
    }
}

fn worst_error(a: &Kv, b: &Kv) -> f32 {
    let error = |a: &Tensor<4>, b: &Tensor<4>| {
        (a.clone().cast(DType::F32) - b.clone().cast(DType::F32)).abs().max().into_scalar::<f32>()
    };
    error(&a.keys, &b.keys).max(error(&a.values, &b.values))
}

#[test]
fn blocks_come_back_near_and_the_same_from_every_tier() {
    let types = select(vec![(DType::F32, 0f32), (DType::F16, 0.016), (DType::BF16, 0.13)]);
    let precisions = select(vec![(Precision::Bits8, 0.02f32), (Precision::Bits4, 0.35)]);
    let sizes = (1..50usize, select(vec![1, 7, 64, 80, 128]), 1..20usize);
    type Case = ((DType, f32), (Precision, f32), (usize, usize, usize));
    let check =
        |((dtype, rounding), (precision, bound), (block_size, key_dim, value_dim)): Case| {
            let (folder, device, tokens) =
                (tempfile::tempdir().unwrap(), Device::flex(), vec![1; 2 * block_size]);
            let open = |precision| {
                Store::with_options(StoreOptions {
                    precision,
                    block_size,
                    ..options(Some(folder.path()))
                })
                .unwrap()
            };
            let kv = noisy(0, [2, tokens.len(), key_dim, value_dim], dtype);
            let (store, identity) = (open(precision), identity_of(&kv));
            store.insert(&identity, &tokens, &kv).and_then(|()| store.flush())?;
            let restored = store.lookup(&identity, &tokens).kv(&device)?.unwrap();
            assert!(worst_error(&restored, &kv) <= bound + rounding);
            assert_eq!(bits(&part(&restored, 0, 1)), bits(&part(&kv, 0, 1)));
            assert_eq!(
                bits(&open(precision).lookup(&identity, &tokens).kv(&device)?.unwrap()),
                bits(&restored)
            );
            assert!(open(Precision::Lossless).lookup(&identity, &tokens).is_empty());
            assert!(maintenance::verify(folder.path(), |_| {})?.is_empty());
            let first = super::block_files(folder.path())
                .into_iter()
                .find(|path| path.to_string_lossy().ends_with("root.eng"));
            assert_eq!(
                bits(&eng::load(first.unwrap(), &device)?.0),
                bits(&part(&restored, 0, block_size))
            );

            // The last token again, which copies a quantised block.
            let (mut sequence, last) = (store.resume(&identity, &tokens), tokens.len() - 1);
            sequence.extend(&[&tokens[..last], &[2]].concat(), &part(&kv, last, 1))?;
            assert!(worst_error(&sequence.kv(&device)?.unwrap(), &kv) <= bound + rounding);
            Ok(())
        };
    runner(40).run(&(types, precisions, sizes), check).unwrap();
}

#[test]
fn blocks_are_smaller_unless_they_cannot_be_quantised() {
    let kv = noisy(0, [1, 256, 64, 64], DType::F16);
    let too_large = Kv { keys: kv.keys.clone() * 2e3, ..kv.clone() };
    for (precision, kv, ratio) in [
        (Precision::Bits8, &kv, 1.88),
        (Precision::Bits4, &kv, 3.55),
        (Precision::Bits4, &too_large, 1.0),
    ] {
        let store =
            Store::with_options(StoreOptions { precision, ..StoreOptions::default() }).unwrap();
        store.insert(&identity_of(kv), &[0; 256], kv).unwrap();
        let bytes = store.stats().ssd.snapshot().hot_cache_size_bytes;
        assert!((131_072.0 / bytes as f64 - ratio).abs() < 0.01);
        let restored =
            store.lookup(&identity_of(kv), &[0; 256]).kv(&Device::flex()).unwrap().unwrap();
        assert_eq!(bits(&restored) == bits(kv), ratio == 1.0);
    }
}

#[test]
fn rejected_drafts_do_not_wear_a_block_down() {
    let (kv, precision) = (noisy(0, [1, 16, 8, 8], DType::F32), Precision::Bits4);
    let store =
        Store::with_options(StoreOptions { precision, block_size: 16, ..StoreOptions::default() })
            .unwrap();
    let mut sequence = store.resume(&identity_of(&kv), &[0]);
    sequence.extend(&[0; 16], &kv).unwrap();
    let first = bits(&sequence.kv(&Device::flex()).unwrap().unwrap());
    for draft in 1..9 {
        sequence.truncate(14);
        sequence.extend(&[&[0; 14][..], &[draft; 2]].concat(), &part(&kv, 14, 2)).unwrap();
        assert_eq!(bits(&sequence.kv(&Device::flex()).unwrap().unwrap()), first);
    }
}

#[test]
fn a_token_is_quantised_once_however_often_its_block_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let device = Device::flex();
    let options = StoreOptions {
        precision: Precision::Bits4,
        block_size: 16,
        memory_budget: 0,
        ..options(Some(folder.path()))
    };
    let store = Store::with_options(options).unwrap();
    let kv = noisy(0, [1, 32, 8, 8], DType::F32);
    let identity = identity_of(&kv);
    let mut tokens = vec![0; 32];
    store.insert(&identity, &tokens, &kv).unwrap();
    let mut sequence = store.lookup(&identity, &tokens);
    let kept = bits(&part(&sequence.kv(&device).unwrap().unwrap(), 0, 10));
    for edit in 1..20 {
        tokens[10] = edit;
        sequence.truncate(10);
        sequence.extend(&tokens, &noisy(edit, [1, 22, 8, 8], DType::F32)).unwrap();
        // Every other time, the block to be cut comes from its file.
        if edit % 2 == 0 {
            store.flush().unwrap();
            sequence = store.lookup(&identity, &tokens);
        }
        assert_eq!(bits(&part(&sequence.kv(&device).unwrap().unwrap(), 0, 10)), kept);
    }
}
