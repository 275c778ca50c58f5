//! The `token-count` command, with a hub of its own on loopback.

#![cfg(feature = "cli")]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const CONFIG: &str = r#"{"model_type": "gpt2", "n_layer": 2, "n_head": 2, "n_embd": 8}"#;

/// The exit status, standard output, and standard error.
fn run(folder: &Path, variables: &[(&str, &str)], arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_token-count"));
    command
        .env_clear()
        .env("HF_HOME", folder.join("cache"))
        .env("HF_ENDPOINT", "http://127.0.0.1:0")
        .envs(variables.iter().copied());
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, error)
}

#[test]
fn counting_files_and_chats() {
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
    let run = |arguments| run(folder.path(), &[], arguments);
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

/// Serves `config.json` of `open/model`, at `main` and `v2`, and of `gated/model` to one token.
fn start_hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: String = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let has = |text: &str| request.contains(text);
            let (body, commit) = if has("/v2/") {
                (CONFIG.replace(": 8", ": 4"), "b".repeat(40))
            } else {
                (CONFIG.into(), "a".repeat(40))
            };
            let head = match () {
                _ if has("/gated/") && !has("Bearer secret") => {
                    "401 No\r\nX-Error-Code: GatedRepo".into()
                }
                _ if !has("/model/") => "401 No\r\nX-Error-Code: RepoNotFound".into(),
                _ if !has("/main/") && !has("/v2/") => {
                    "404 No\r\nX-Error-Code: RevisionNotFound".into()
                }
                _ if !has("/config.json") => format!("404 No\r\nX-Repo-Commit: {commit}"),
                _ => format!("200 OK\r\nX-Repo-Commit: {commit}\r\nETag: \"{commit}\""),
            };
            let sent = if request.starts_with("GET") { &body } else { "" };
            _ = write!(
                stream,
                "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{sent}",
                body.len()
            );
        }
    });
    address
}

#[test]
fn loading_from_a_hub() {
    let (folder, hub) = (tempfile::tempdir().unwrap(), start_hub());
    let (online, offline) =
        ([("HF_ENDPOINT", &*hub)], [("HF_ENDPOINT", &*hub), ("HF_HUB_OFFLINE", "1")]);
    for (variables, model, expected) in [
        (&offline[..], "open/model", "HF_HUB_OFFLINE is set"),
        (&[], "open/model", "out of reach"),
        (&online, "open/model", "\"bytes\":64,"),
        (&[], "open/model", "\"bytes\":64,"),
        (&online, "open/model --revision v2", "\"bytes\":32,"),
        (&offline, "open/model@v2", "\"bytes\":32,"),
        (&online, "open/model@v3", "check the revision"),
        (&online, "open/model@../x", "nor a hub id"),
        (&online, "open/other", "no such model"),
        (&online, "gated/model", "is gated"),
        (&[online[0], ("HF_TOKEN", "secret")], "gated/model", "\"bytes\":64,"),
    ] {
        let (_, out, error) =
            run(folder.path(), variables, &format!("kv --tokens 1 --json --model {model}"));
        assert!(format!("{out}{error}").contains(expected), "{model}: {out}{error}");
    }
    assert!(
        run(folder.path(), &online, "count --model open/model").2.contains("has no tokenizer.json")
    );
    assert!(folder.path().join("cache/hub/models--open--model").is_dir());
}
