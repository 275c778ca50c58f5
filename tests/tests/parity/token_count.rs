use kindling_tests::{replay, vectors};
use serde_json::{Value, json};
use token_count::{Chat, ChatTemplate, KvGeometry, KvLayout, Serving, TokenCounter};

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

#[test]
#[ignore = "needs `cargo xtask parity`"]
fn live_chats() {
    #[derive(serde::Deserialize)]
    struct Input {
        model: String,
        template: Option<String>,
        chat: Chat,
    }
    replay("hub_chats", 0.0, |Input { model, template, chat }| {
        let own =
            template.map(|source| json!({"chat_template": source, "eos_token": "<|im_end|>"}));
        let template = own.map_or_else(
            || ChatTemplate::load(&model),
            |config| ChatTemplate::from_config(config.as_object().unwrap()),
        );
        let (counter, template) = (TokenCounter::shared(model).unwrap(), template.unwrap());
        json!({"text": template.render(&chat).unwrap(), "count": counter.count_chat(&template, &chat).unwrap()})
    });
}

#[derive(serde::Deserialize)]
struct KvInput {
    config: Value,
    tokens: u64,
    dtype: String,
}

fn kv_bytes(KvInput { config, tokens, dtype }: KvInput) -> Value {
    let serving = Serving { dtype: dtype.parse().unwrap(), ..Serving::default() };
    json!([KvLayout::from_json(&config.to_string())
        .unwrap()
        .memory(tokens, serving)
        .unwrap()
        .bytes])
}

#[test]
#[ignore = "needs `cargo xtask parity`"]
fn live_kv_of_every_family() {
    replay("kv_layouts", 0.0, kv_bytes);
}

#[test]
#[ignore = "needs `cargo xtask parity`"]
fn live_kv_of_real_models() {
    replay("kv_recorded", 1e-3, kv_bytes);
}
