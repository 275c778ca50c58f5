//! The seeds, what fuzzing found, and inputs past each limit. All run under the cap on memory.

use std::fmt::Debug;
use std::fs;
use std::io::{BufReader, repeat};

use kindling_fuzz::READERS;
use kv_blocks::{eng, read_trace};
use serde_json::{Value, json};
use setbpe::{Codec, Vocabulary};
use token_count::{KvLayout, TokenCounter};

#[test]
fn seeds_named_good_are_accepted_and_no_other_does_harm() {
    for (name, read) in READERS {
        let mut good = 0;
        for entry in fs::read_dir(format!("seeds/{name}")).unwrap().map(Result::unwrap) {
            let is_good = entry.file_name().to_string_lossy().starts_with("good");
            assert!(read(&fs::read(entry.path()).unwrap()) || !is_good, "{entry:?}");
            good += usize::from(is_good);
        }
        assert!(good > 0, "{name} has no good seed");
    }
}

#[track_caller]
fn assert_refused(outcome: Result<impl Debug, impl ToString>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_file_far_larger_than_memory_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, (1u64 << 35).to_le_bytes()).unwrap();
    file.as_file().set_len(1 << 36).unwrap();
    assert_refused(eng::inspect(&file), "at most 16 MiB");
    assert_refused(KvLayout::load(file.path()), "limit of 32 MiB");
    assert_refused(TokenCounter::load(file.path()), "limit of 256 MiB");
    assert_refused(read_trace(BufReader::new(repeat(b' ')), 512), "limit of 16 MiB");
}

#[test]
fn a_small_file_cannot_claim_much_memory() {
    let vocabulary = json!({"bins": vec![65_536; 1024], "spatial_merges": []});
    assert_refused(serde_json::from_value::<Vocabulary>(vocabulary), "past the limit");
    let dimension =
        json!({"kind": "absolute", "tolerance": 1, "motion": {"steps": 1}, "reach": 8000});
    let codec = json!({"version": 1, "dimensions": vec![dimension; 1024], "spatial_merges": [], "temporal_merges": []});
    assert_refused(serde_json::from_value::<Codec>(codec), "limit of 2^20");

    let layout = |config: Value| KvLayout::from_json(&config.to_string());
    assert_refused(layout(json!({"model_type": "llama", "num_hidden_layers": 1_000_000})), "4,096");
    assert_refused(
        layout(json!({"model_type": "llama", "layer_types": "*".repeat(30 << 20)})),
        "4,096",
    );

    let (file, metadata) = (
        tempfile::NamedTempFile::new().unwrap(),
        json!({"compression": "fp16", "n_layers": "1", "n_kv_heads": "1", "head_dim": "1", "context_len": "16777217"}),
    );
    let header = json!({"__metadata__": metadata}).to_string();
    fs::write(&file, [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()).unwrap();
    assert_refused(eng::inspect(&file), "limit of 2^24");
}
