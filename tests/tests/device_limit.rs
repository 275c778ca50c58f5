//! Each crate refuses a tensor that one buffer of the device cannot hold.

use burn::tensor::Device;
use kindling_tensor::{Backend, buffer_limit};

/// The device, and how many numbers of four bytes are one too many for it.
fn device_and_excess() -> (Device, usize) {
    let device = Backend::Wgpu.device().unwrap();
    let limit = buffer_limit(&device).unwrap();
    (device, limit as usize / 4 + 1)
}

fn assert_refused<T>(outcome: Result<T, impl ToString>) {
    let message = outcome.err().expect("the tensor was made").to_string();
    assert!(message.contains("past the device's limit"), "{message}");
}

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_token_count_refuses_a_batch() {
    let (device, excess) = device_and_excess();
    let counter =
        token_count::TokenCounter::load(std::path::Path::new("vectors/tokenizer")).unwrap();
    let long = "word ".repeat(20_000);
    let mut texts = vec![""; excess.div_ceil(counter.count(&long).unwrap())];
    texts[0] = &long;
    assert_refused(counter.batch(&texts, token_count::BatchOptions::default(), &device));
}

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_sparse_delta_refuses_features() {
    use sparse_delta::{Attention, Entries, RawFeatures, Shape, Table};
    const WIDTH: usize = 4096;
    let (device, excess) = device_and_excess();
    let entries =
        Entries::F32 { values: vec![1.0, 2.0].into(), columns: [0, 0].into_iter().collect() };
    let attention =
        Attention::from_arrays(Shape { cells: 2, genes: 1, stored: 1 }, entries).unwrap();
    let features =
        RawFeatures::new(attention, Table::new(&[1.0; WIDTH], WIDTH).unwrap(), 1).unwrap();
    let genes = vec![0; excess.div_ceil(WIDTH)];
    assert_refused(features.lookup(&[(0, 1)], &genes, &device));
}

#[test]
#[ignore = "needs feature wgpu and an adapter"]
fn on_wgpu_setbpe_refuses_masks() {
    use setbpe::{Codec, Dimension, Episode, Kind};
    let (device, excess) = device_and_excess();
    let wave: Vec<f64> = (0..20_000).map(|step| f64::from(step).sin()).collect();
    let dimensions = [Dimension { kind: Kind::Absolute, tolerance: 0.01 }];
    let codec = Codec::fit(&[Episode::from(&wave[..200])], &dimensions, 300).unwrap();
    let numbers_in_a_row = codec.encode(&wave).unwrap().len() * codec.vocab_size();
    let mut episodes = vec![Episode::from(&wave[..1]); excess.div_ceil(numbers_in_a_row)];
    episodes[0] = Episode::from(&wave);
    assert_refused(codec.training_batch(&episodes, &device));
}
