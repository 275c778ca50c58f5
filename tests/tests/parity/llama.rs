use demo::Llama;
use kindling_tests::{replay, vectors};
use kv_blocks::{Store, StoreOptions};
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
        let folder = tempfile::tempdir().unwrap();
        let open = || {
            Store::with_options(StoreOptions {
                folder: Some(folder.path().into()),
                block_size: 2,
                ..Default::default()
            })
            .unwrap()
        };
        let (prefilled, kv) =
            llama.forward(&tokens, &open().lookup(llama.identity(), &tokens)).unwrap();
        open().insert(llama.identity(), &tokens, &kv).unwrap();
        let mut sequence = open().resume(llama.identity(), &tokens);
        sequence.truncate(cached);

        json!({"prefilled": prefilled, "restored": llama.forward(&tokens[cached..], &sequence).unwrap().0})
    });
}
