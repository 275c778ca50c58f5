//! KV memory. `cargo xtask parity` checks each family's layout against transformers.

use serde_json::{Value, json};
use token_count::{Error, KvDtype, KvLayout, LayerKind, Serving};

fn layout(changes: Value) -> Result<KvLayout, Error> {
    let mut config = json!({"model_type": "llama", "num_hidden_layers": 6, "num_attention_heads": 8, "num_key_value_heads": 4, "hidden_size": 256});
    config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    KvLayout::from_json(
        &json!({"model_type": "wrapper", "num_hidden_layers": 99, "text_config": config})
            .to_string(),
    )
}

/// Of one token in one layer.
const NUMBERS: u64 = 2 * 4 * 32;

#[test]
fn types_batches_blocks_and_devices() {
    let (llama, usual) = (layout(json!({})).unwrap(), Serving::default());
    let bytes = |serving| llama.memory(10, serving).unwrap().bytes;
    for (name, bytes_for_32) in
        [("f32", 128), ("f16", 64), ("bf16", 64), ("fp8", 32), ("q8_0", 34), ("q4_0", 18)]
    {
        assert_eq!(
            bytes(Serving { dtype: name.parse().unwrap(), ..usual }),
            6 * 10 * NUMBERS / 32 * bytes_for_32
        );
    }
    assert_eq!(bytes(Serving { batch: 3, block_size: 16, ..usual }), 3 * 6 * 16 * NUMBERS * 2);
    let shared = |tensor_parallel| {
        llama
            .memory(10, Serving { tensor_parallel, ..usual })
            .map(|memory| [memory.bytes, memory.bytes_per_device])
    };
    assert_eq!([shared(2).unwrap(), shared(8).unwrap()], [[30_720, 15_360], [61_440, 7_680]]);
    assert!(shared(3).is_err() && shared(0).is_err() && "q5".parse::<KvDtype>().is_err());
    assert!(matches!(llama.memory(u64::MAX, usual), Err(Error::Overflow { .. })));

    let latent = layout(json!({"model_type": "deepseek_v3"})).unwrap();
    assert_eq!(
        latent.memory(10, Serving { tensor_parallel: 8, ..usual }).unwrap().bytes_per_device,
        6 * 10 * 576 * 2
    );
}

#[test]
fn windows_and_the_inverse() {
    let gemma =
        layout(json!({"model_type": "gemma3_text", "head_dim": 32, "sliding_window": 8})).unwrap();
    let memory = gemma.memory(100, Serving::default()).unwrap();
    let breakdown: Vec<_> = memory
        .breakdown
        .iter()
        .map(|entry| (entry.kind, entry.layers, entry.bytes / (2 * NUMBERS)))
        .collect();
    assert_eq!(breakdown, [(LayerKind::Sliding, 5, 40), (LayerKind::Full, 1, 100)]);
    assert_eq!(
        gemma.memory(100, Serving { honor_windows: false, ..Serving::default() }).unwrap().bytes,
        600 * 2 * NUMBERS
    );
    let within =
        |layout: &KvLayout, bytes| layout.tokens_within(bytes, Serving::default()).unwrap();
    assert_eq!(
        [memory.bytes, memory.bytes - 1, 0].map(|bytes| within(&gemma, bytes)),
        [Some(100), Some(99), Some(0)]
    );
    assert_eq!(within(&layout(json!({"model_type": "mistral"})).unwrap(), 1 << 30), None);
    let qwen = layout(
        json!({"model_type": "qwen2", "sliding_window": 8, "use_sliding_window": false, "max_window_layers": 0}),
    );
    assert_eq!(qwen.unwrap(), layout(json!({})).unwrap());
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    for (changes, name) in [
        (json!({"model_type": "deepseek_v4", "compress_ratios": [4]}), "compress_ratios"),
        (json!({"model_type": "rwkv"}), "rwkv"),
        (json!({"model_type": "InfinityLM"}), "InfinityLM"),
        (json!({"model_type": "exaone4", "sliding_window_pattern": "LXG"}), "letters L and G"),
        (json!({"num_hidden_layers": 1, "layer_types": ["conv"]}), "conv"),
        (json!({"layer_types": ["full_attention"]}), "num_hidden_layers"),
        (json!({"num_key_value_heads": [4, 2]}), "num_key_value_heads"),
        (json!({"head_dim": 0}), "head_dim"),
        (json!({"model_type": "qwen2", "use_sliding_window": "false"}), "use_sliding_window"),
        (
            json!({"model_type": "cohere2", "sliding_window_pattern": "llg"}),
            "sliding_window_pattern",
        ),
        (
            json!({"model_type": "mpt", "attn_config": {"attn_type": "multiquery_attention"}}),
            "multiquery",
        ),
        (json!({"hidden_size": null}), "hidden_size"),
    ] {
        let message = layout(changes).unwrap_err().to_string();
        assert!(message.contains(name), "{message}");
    }
}

#[test]
fn configs_as_they_are_published() {
    let bytes =
        |json| KvLayout::from_json(json).unwrap().memory(1, Serving::default()).unwrap().bytes;
    let mamba = r#"{"model_type": "falcon_mamba", "num_hidden_layers": 1, "hidden_size": 4, "expand": 16, "intermediate_size": 8, "limit": [0.0, Infinity]}"#;
    assert_eq!(bytes(mamba), 8 * (16 * 4 + 4 * 2));
    let mpt = r#"{"model_type": "mpt", "n_layers": 1, "n_heads": 8, "d_model": 64, "attn_config": {"attn_type": "multihead_attention"}}"#;
    assert_eq!(bytes(mpt), 2 * 64 * 2);
}

#[test]
fn exaone_may_spell_its_pattern_in_letters() {
    let exaone = |key: &str, value| layout(json!({"model_type": "exaone4", key: value})).unwrap();
    let spelled = |letters: &str| exaone("sliding_window_pattern", json!(letters));
    assert_eq!(spelled("LLG"), exaone("sliding_window_pattern", json!(3)));
    let listed = ["sliding", "sliding", "sliding", "full", "sliding", "full"];
    let listed = listed.map(|kind| format!("{kind}_attention"));
    assert_eq!(spelled("LLLG"), exaone("layer_types", json!(listed)));
}

#[test]
fn a_key_changes_the_size_only_in_families_that_use_it() {
    for (key, value, uses, ignores) in [
        ("use_sliding_window", json!(false), None, "mistral"),
        ("use_sliding_window", json!(true), Some("qwen3_moe"), "llama"),
        ("num_key_value_heads", json!(2), Some("llama"), "gpt_neox"),
        ("sliding_window_pattern", json!(3), Some("gemma3_text"), "gemma2"),
        ("sliding_window_pattern", json!(3), Some("cohere2"), "gpt_oss"),
        ("head_dim", json!(8), Some("llama"), "stablelm"),
        ("v_head_dim", json!(8), Some("mimo_v2_flash"), "llama"),
        ("multi_query", json!(false), Some("falcon"), "gpt2"),
        ("multi_query", json!(true), None, "llama"),
        ("kv_lora_rank", json!(8), Some("deepseek_v3"), "qwen3"),
        ("index_head_dim", json!(8), Some("deepseek_v32"), "deepseek_v3"),
        ("num_kv_shared_layers", json!(2), Some("gemma4_text"), "gemma3_text"),
        ("attention_chunk_size", json!(8), Some("llama"), "qwen2"),
        ("n_embed", json!(64), Some("bloom"), "gpt2"),
        ("num_heads", json!(8), Some("mamba2"), "mamba"),
    ] {
        let changes = |family: &str| {
            layout(json!({"model_type": family, key: value})).unwrap()
                != layout(json!({"model_type": family})).unwrap()
        };
        assert!(uses.is_none_or(changes), "{uses:?} ignores {key}");
        assert!(!changes(ignores), "{ignores} uses {key}");
    }
}
