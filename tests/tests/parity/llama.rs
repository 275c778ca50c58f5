use burn::tensor::Device;
use demo::Llama;
use kindling_tests::{replay, vectors};
use kv_blocks::BlockPool;
use serde_json::json;

#[derive(serde::Deserialize)]
struct Input {
    tokens: Vec<u32>,
    cached: usize,
}

#[test]
fn logits_with_and_without_saved_blocks() {
    let llama = Llama::load(&vectors().join("llama").into()).unwrap();
    replay("llama", 1e-4, |Input { tokens, cached }| {
        let (folder, mut pool) =
            (tempfile::tempdir().unwrap(), BlockPool::with_block_size("tiny", 4).unwrap());
        pool.segment(&llama.forward(&tokens[..cached], None).1).unwrap();
        pool.save(&folder).unwrap();
        let past = BlockPool::load(&folder, &Device::flex()).unwrap().assemble().unwrap();
        json!({"prefilled": llama.forward(&tokens, None).0, "restored": llama.forward(&tokens[cached..], Some(&past)).0})
    });
}
