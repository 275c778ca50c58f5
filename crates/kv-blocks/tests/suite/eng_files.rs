use std::fs;

use burn::tensor::{DType, Device};
use half::{bf16, f16};
use kindling_tensor::test_on_backends;
use kv_blocks::eng::{self, Metadata};
use kv_blocks::{Error, Kv, strategies};
use proptest::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::{bits, counting, runner};

test_on_backends!(files_keep_every_bit, reads_engram_modes);

fn files_keep_every_bit(device: &Device) {
    let folder = tempfile::tempdir().unwrap();
    let (path, on) = (folder.path().join("block.eng"), device.clone());
    let kvs = strategies::geometry(device)
        .prop_flat_map(move |geometry| strategies::kv(geometry, 1..=9, &on));
    let check = |(kv, note): (Kv, String)| {
        let mut metadata = Metadata::new("org/model");
        metadata.attention_heads = Some(12);
        metadata.block_index = Some(3);
        metadata.extra.insert("note".into(), note);
        eng::save(&path, &kv, &metadata).unwrap();
        let (loaded, loaded_metadata) = eng::load(&path, device).unwrap();
        prop_assert_eq!((bits(&loaded), loaded_metadata), (bits(&kv), metadata));
        Ok(())
    };
    runner(24).run(&(kvs, ".*"), check).unwrap();
}

type Stored = (Dtype, Vec<usize>, Vec<u8>);

/// A file as ENGRAM writes it, of 1 head x 2 tokens x 2, whose values are its keys.
fn engram_file(
    compression: &str,
    layers: &[Vec<(&str, Stored)>],
    edits: &[(&str, &str)],
) -> Vec<u8> {
    let mut tensors = Vec::new();
    for (layer, stored) in layers.iter().enumerate() {
        for (suffix, (dtype, shape, bytes)) in stored {
            for side in ["keys", "values"] {
                let view = TensorView::new(*dtype, shape.clone(), bytes).unwrap();
                tensors.push((format!("layer_{layer}_{side}{suffix}"), view));
            }
        }
    }
    let layer_count = layers.len().to_string();
    let fields = [
        ("compression", compression),
        ("n_layers", &layer_count),
        ("n_kv_heads", "1"),
        ("context_len", "2"),
        ("head_dim", "2"),
    ];
    let fields =
        fields.iter().chain(edits).map(|(key, value)| (key.to_string(), value.to_string()));
    safetensors::serialize(tensors, Some(fields.collect())).unwrap()
}

fn halves(values: [f32; 4]) -> Vec<(&'static str, Stored)> {
    vec![("", (Dtype::F16, vec![1, 2, 2], bytemuck::cast_slice(&values.map(f16::from_f32)).into()))]
}

fn quantized(levels: [i8; 4], scales: [f32; 2]) -> Vec<(&'static str, Stored)> {
    vec![
        ("", (Dtype::I8, vec![1, 2, 2], bytemuck::cast_slice(&levels).into())),
        (
            "_scale",
            (Dtype::F16, vec![1, 2], bytemuck::cast_slice(&scales.map(f16::from_f32)).into()),
        ),
    ]
}

fn load_bytes(bytes: &[u8], device: &Device) -> Result<Kv, Error> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    eng::load(&file, device).map(|(kv, _)| kv)
}

fn reads_engram_modes(device: &Device) {
    let expect = |compression, layers: &[_], dtype: DType, expected: &[f32]| {
        let kv = load_bytes(&engram_file(compression, layers, &[]), device).unwrap();
        for side in [kv.keys, kv.values] {
            assert_eq!(side.dtype(), if device.supports_dtype(dtype) { dtype } else { DType::F32 });
            assert_eq!(side.try_into_vec_as::<f32>().unwrap(), expected, "{compression}");
        }
    };
    let plain = [1.5, -2.0, 0.0, 384.0];
    expect("fp16", &[halves(plain)], DType::F16, &plain);
    for label in ["q8_0", "q4_0", "polarquant_3bit"] {
        let stored =
            (Dtype::BF16, vec![1, 2, 2], bytemuck::cast_slice(&plain.map(bf16::from_f32)).into());
        expect(label, &[vec![("", stored)]], DType::BF16, &plain);
    }
    // 127 x 17 is 2159, halfway between two f16: the even one is 2160.
    expect(
        "int8",
        &[quantized([127, -1, 3, -127], [17.0, 0.5])],
        DType::F16,
        &[2160.0, -17.0, 1.5, -63.5],
    );
    // 2048 + 1 rounds back to 2048 in f16, but the running sum is f32 and reaches 2050.
    let step = quantized([1, -1, 0, 2], [1.0, 0.25]);
    let summed = [2048.0, 0.0, 1.0, 1.0, 2048.0, -1.0, 1.0, 1.5, 2050.0, -2.0, 1.0, 2.0];
    expect(
        "layer_delta",
        &[halves([2048.0, 0.0, 1.0, 1.0]), step.clone(), step],
        DType::F16,
        &summed,
    );
}

#[test]
fn no_damage_to_our_files_goes_unnoticed() {
    let (file, device) = (tempfile::NamedTempFile::new().unwrap(), Device::flex());
    eng::save(&file, &counting([2, 1, 2, 2], &device), &Metadata::new("model")).unwrap();
    let sound = fs::read(&file).unwrap();
    assert!(load_bytes(&sound, &device).is_ok());
    for position in 0..sound.len() {
        let mut flipped = sound.clone();
        flipped[position] ^= 1 << (position % 5);
        for bytes in [&flipped, &sound[..position]] {
            let outcome = load_bytes(bytes, &device);
            assert!(
                matches!(outcome, Err(Error::Damaged { .. } | Error::Unsupported { .. })),
                "byte {position}"
            );
        }
    }
}

#[test]
fn refusals_name_their_cause() {
    let layer = || halves([0.0; 4]);
    let edited = |key, value| engram_file("fp16", &[layer(), layer()], &[(key, value)]);
    let cases = [
        (Vec::new(), "it is empty"),
        (b"EGR1".to_vec(), "fingerprint"),
        (b"plain text, of some length".to_vec(), "safetensors header"),
        ([edited("note", ""), vec![0]].concat(), "too long"),
        (edited("compression", "zip"), "\"zip\" is unknown"),
        (edited("compression", "int8"), "`layer_0_keys` is F16"),
        (edited("kindling_format", "9"), "newer kv-blocks"),
        (edited("n_layers", "1"), "more layers"),
        (edited("n_layers", "9999999"), "`layer_2_keys` is missing"),
        (edited("context_len", "9999999"), "its metadata says"),
        (edited("head_dim", "-1"), "not a count"),
    ];
    for (bytes, cause) in cases {
        let message = load_bytes(&bytes, &Device::flex()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}

#[test]
fn a_refused_save_keeps_the_old_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "old").unwrap();
    let mut metadata = Metadata::new("model");
    metadata.extra.insert("n_layers".into(), "1".into());
    let outcome = eng::save(&file, &counting([1; 4], &Device::flex()), &metadata);
    assert!(matches!(outcome, Err(Error::BadMetadata(_))));
    assert_eq!(fs::read(&file).unwrap(), b"old");
}
