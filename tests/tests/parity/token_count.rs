use kindling_tests::{replay, vectors};
use serde_json::json;
use token_count::{KvGeometry, TokenCounter};

#[test]
fn counts_and_sizes() {
    #[derive(serde::Deserialize)]
    struct Input {
        text: String,
        geometry: [usize; 4],
    }
    let counter = TokenCounter::load(vectors().join("tokenizer")).unwrap();
    replay(
        "token_count",
        0.0,
        |Input { text, geometry: [layers, kv_heads, head_dim, element_bytes] }| {
            let geometry = KvGeometry { layers, kv_heads, head_dim, element_bytes };
            let (ids, count) = (counter.encode(&text).unwrap(), counter.count(&text).unwrap());
            json!({
                "ids": ids,
                "count": count,
                "decoded": counter.decode(&ids).unwrap(),
                "bytes": geometry.bytes(count).unwrap(),
                "gib": geometry.gib(count).unwrap(),
            })
        },
    );
}

#[test]
#[ignore = "needs `cargo xtask parity`"]
fn live_real_tokenizers() {
    #[derive(serde::Deserialize)]
    struct Input {
        model: String,
        texts: Vec<String>,
    }
    replay("hub_tokenizers", 0.0, |Input { model, texts }| {
        let counter = TokenCounter::load(model).unwrap();
        let ids = counter.encode_batch(&texts).unwrap();
        json!({"ids": ids, "texts": counter.decode_batch(&ids).unwrap()})
    });
}
