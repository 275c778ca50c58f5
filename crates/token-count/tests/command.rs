//! The `token-count` command.

#![cfg(feature = "cli")]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const CONFIG: &str = r#"{"model_type": "gpt2", "n_layer": 2, "n_head": 2, "n_embd": 8}"#;

/// The exit status, standard output, and standard error.
fn run(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_token-count"));
    command.env("HF_HUB_OFFLINE", "1");
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

/// A model in `m`, and files to give it.
fn files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let tokenizer = json!({
        "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1, "b": 2}},
    })
    .to_string();
    for (name, contents) in [
        ("m/tokenizer.json", tokenizer.as_bytes()),
        ("m/config.json", CONFIG.as_bytes()),
        (
            "m/chat_template.jinja",
            b"{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}",
        ),
        ("marked", "\u{feff} a".as_bytes()),
        ("d/.gitignore", b"*.log"),
        ("d/x.log", b"a a a"),
        ("d/e/one.txt", b"a b a b a b a b a"),
        ("d/image", b"\x89\0a"),
        ("latin.txt", b"a caf\xe9"),
        ("wide.txt", b"\xff\xfea\0"),
        ("ids", b"[2, 1]"),
        ("chat.json", br#"[{"role": "user", "content": "a b"}]"#),
    ] {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), contents).unwrap();
    }
    folder
}

#[test]
fn counting_files_and_chats() {
    let folder = files();
    let run = |arguments| run(folder.path(), arguments);
    let listing = " 1 d/.gitignore\n 9 d/e/one.txt\n10 total\n";
    assert_eq!(
        run("count --model m --max 10 d"),
        (0, listing.into(), "skipped d/image: binary\n".into())
    );
    let (status, out, _) = run("count --model m/config.json --max 9 --json d");
    assert_eq!((status, &serde_json::from_str::<Value>(&out).unwrap()["total"]), (1, &json!(10)));
    let (status, _, error) = run("count --model m latin.txt wide.txt");
    assert!(
        status == 1
            && error.contains("latin.txt: the text is not UTF-8, from byte 5")
            && error.contains("wide.txt: the text is UTF-16")
    );
    for (arguments, expected) in [
        ("count --model m", "0\n"),
        ("chat --model m chat.json", "3\n"),
        ("encode --model m d/x.log", "1 1 1\n"),
        ("decode --model m ids", "b a"),
    ] {
        assert_eq!(run(arguments).1, expected);
    }
    assert_eq!(
        [run("count --model m marked").1, run("encode --model m marked").1],
        ["1 marked\n", "1\n"]
    );
    assert!(run("kv --model m --tokens 10 --json").1.starts_with(r#"{"bytes":640,"#));
    assert!(run("kv --model m --gib 1").1.contains("16777216 tokens fit"));
}

#[test]
fn closed_pipes_leave_the_status_as_it_is() {
    let folder = files();
    for (arguments, status) in [
        ("count --model m d", 0),
        ("count --model m --max 1 d latin.txt", 1),
        ("chat --model m --render chat.json", 0),
        ("encode --model m d/x.log", 0),
        ("decode --model m ids", 0),
        ("kv --model m --tokens 10", 0),
        ("count --model ./typo", 1),
        ("count --typo", 2),
        ("--help", 0),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_token-count"));
        command.args(arguments.split(' ')).current_dir(&folder);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{arguments}");
    }
}
