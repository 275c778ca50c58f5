use std::path::PathBuf;

use burn::tensor::{Device, Tensor, TensorData};
use kindling_tensor::test_on_backends;
use kindling_tests::replay;
use kv_blocks::{BlockPool, Kv, eng};
use serde_json::{Value, json};

test_on_backends!(pools);

#[derive(serde::Deserialize)]
struct Input {
    sizes: [usize; 3],
    steps: Vec<(String, usize)>,
    selection: Vec<usize>,
}

fn fingerprints(kv: Kv) -> [Value; 2] {
    [kv.keys, kv.values].map(|side| {
        let sum: i64 =
            side.to_data().iter::<i64>().zip(1..).map(|(value, place)| value * place).sum();
        json!({"shape": side.dims(), "sum": sum})
    })
}

fn pools(device: &Device) {
    replay("kv_blocks", 0.0, |Input { sizes: [layers, heads, dim], steps, selection }| {
        let (mut pool, mut returned) = (BlockPool::new("model"), Vec::new());
        for (step, (method, tokens)) in steps.into_iter().enumerate() {
            let [keys, values] = [251, 241].map(|modulus| {
                let numbers =
                    (step..).take(layers * heads * tokens * dim).map(|n| (n % modulus) as f32);
                Tensor::from_data(
                    TensorData::new(numbers.collect(), [layers, heads, tokens, dim]),
                    device,
                )
            });
            let kv = Kv { keys, values };
            let blocks = if method == "segment" { pool.segment(&kv) } else { pool.extend(&kv) };
            returned.push(blocks.unwrap().iter().map(|block| block.index()).collect::<Vec<_>>());
        }
        let blocks = pool
            .blocks()
            .iter()
            .map(|block| (block.tokens().start, block.tokens().end, block.is_full()));
        json!({
            "returned": returned,
            "blocks": blocks.collect::<Vec<_>>(),
            "total_tokens": pool.tokens(),
            "all": fingerprints(pool.assemble().unwrap()),
            "selected": fingerprints(pool.assemble_blocks(selection).unwrap()),
        })
    });
}

#[test]
#[ignore = "needs `cargo xtask parity`"]
fn live_engram_files() {
    #[derive(serde::Deserialize)]
    struct Input {
        path: PathBuf,
    }
    replay("eng_files", 0.0, |Input { path }| {
        let (Kv { keys, values }, _) = eng::load(path, &Device::flex()).unwrap();
        let [keys, values] = [keys, values].map(|side| {
            let bits: Vec<_> =
                side.to_data().iter::<f32>().map(|value| value.to_bits().cast_signed()).collect();
            json!({"shape": side.dims(), "bits": bits})
        });
        json!({"keys": keys, "values": values})
    });
}
