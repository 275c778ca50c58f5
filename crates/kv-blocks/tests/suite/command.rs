//! The `kv-blocks` command, as a user runs it.

use std::fs;
use std::path::Path;
use std::process::Command;

use burn::tensor::Device;
use kv_blocks::eng;
use safetensors::SafeTensors;
use serde_json::{Value, json};

use crate::store::{block_files, insert, on_disk, prompt};
use crate::{bits, counting};

/// The exit code, and the JSON or else the error.
fn run(folder: &Path, arguments: &str) -> (i32, Value) {
    let output = Command::new(env!("CARGO_BIN_EXE_kv-blocks"))
        .args(arguments.split(' '))
        .arg("--json")
        .current_dir(folder)
        .output()
        .unwrap();
    let error = || String::from_utf8_lossy(&output.stderr).into();
    (
        output.status.code().unwrap(),
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| error()),
    )
}

fn assert_refused(folder: &Path, arguments: &str, cause: &str) {
    let (code, message) = run(folder, arguments);
    assert!(
        code == 1 && message.as_str().is_some_and(|message| message.contains(cause)),
        "{arguments}: {code}, {message}"
    );
}

#[test]
fn inspect_verify_and_gc_a_store() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    insert(&on_disk(folder, 1 << 30), &prompt(1, 20));
    assert_eq!(run(folder, "inspect .").1["models"]["../org/model"]["blocks"], 20);
    assert_eq!(
        run(folder, "verify ."),
        (0, json!({"blocks": 20, "faults": [], "checksums": true}))
    );

    fs::write(&block_files(folder)[17], "").unwrap();
    let (code, report) = run(folder, "verify .");
    assert!(code == 1 && report["faults"][0].as_str().unwrap().contains("it is empty"));
    assert_refused(folder, "gc . --max-bytes 5", "64 KiB");
    assert_eq!(run(folder, "gc .").1["deleted"]["blocks"], 3);
    assert_eq!(run(folder, "gc . --max-bytes 65536").1["left"]["blocks"], 9);
    assert_refused(folder, "gc nowhere", "nowhere");
}

#[test]
fn inspect_and_export_a_file() {
    let (folder, kv) = (tempfile::tempdir().unwrap(), counting([2, 3, 4, 5], &Device::flex()));
    let folder = folder.path();
    eng::save(folder.join("a.eng"), &kv, &eng::Metadata::new("model")).unwrap();
    assert_eq!(run(folder, "inspect a.eng").1["tokens"], 4);
    assert_eq!(run(folder, "export a.eng -o a.safetensors").0, 0);
    let bytes = fs::read(folder.join("a.safetensors")).unwrap();
    for (name, (_, shape, expected)) in ["keys", "values"].into_iter().zip(bits(&kv)) {
        let tensor = SafeTensors::deserialize(&bytes).unwrap().tensor(name).unwrap();
        assert_eq!((tensor.shape(), tensor.data()), (&shape[..], &expected[..]));
    }
    assert_refused(folder, "export a.eng -o ./a.eng", "overwritten");
    assert_refused(folder, "verify .", "not a store");
    assert_eq!(run(folder, "export a.eng").0, 2);
}

#[test]
fn replay_a_trace() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let lines = [
        r#"{"input_length": 1100, "hash_ids": [1, 2, 3]}"#,
        "",
        r#"{"input_length": 1536, "hash_ids": [1, 2, 3]}"#,
    ];
    fs::write(folder.join("t.jsonl"), format!("\u{feff}{}", lines.join("\r\n"))).unwrap();
    assert_eq!(run(folder, "replay t.jsonl --capacity-blocks 9 --policy lru").1["hit_rate"], 0.4);
    assert_eq!(
        run(folder, "replay t.jsonl --capacity-blocks 1,9 --svg c.svg").1["curve"][0]["hit_rate"],
        0.2
    );
    assert_eq!(fs::read_to_string(folder.join("c.svg")).unwrap().matches("<circle").count(), 4);

    assert_refused(
        folder,
        "replay t.jsonl --capacity-blocks 9 --block-size 1024",
        "size is not 1024",
    );
    assert_refused(folder, "replay t.jsonl --capacity-blocks 9 --block-size 16", "size is not 16");
    for (text, cause) in [
        ("", "no request"),
        ("{\"hash_ids\": []}\n{\"ids\": [1]}", "line 2 of the trace is not a request"),
    ] {
        fs::write(folder.join("t.jsonl"), text).unwrap();
        assert_refused(folder, "replay t.jsonl --capacity-blocks 9", cause);
    }
}
