//! Models from a hub, through the command, as each needs an environment of its own.

#![cfg(feature = "cli")]

mod cache;
mod downloads;
mod mock;
mod settings;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use self::mock::{Hub, commit_id};

const TOKENIZER: &str = r#"{
    "version": "1.0", "added_tokens": [], "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1}}
}"#;
const CONFIG: &str = r#"{"model_type": "gpt2", "n_layer": 2, "n_head": 2, "n_embd": 8}"#;
/// Its template is hidden by [`TEMPLATE`], and would give a count of 1.
const TOKENIZER_CONFIG: &str = r#"{"chat_template": "a", "tokenizer_class": "TokenizersBackend"}"#;
const TEMPLATE: &str = "a a a";

const CHAT: &str = "chat --model org/model chat.json";
const COUNT: &str = "count --model org/model";
const KV: &str = "kv --model org/model --tokens 1 --json";

/// Variables for one run.
type Variables<'a> = &'a [(&'a str, &'a str)];
const OFFLINE: Variables = &[("HF_HUB_OFFLINE", "1")];
const UNREACHABLE: Variables = &[("HF_ENDPOINT", "http://127.0.0.1:0")];

/// A hub with one model, and a user with an empty cache.
struct Setup {
    hub: Hub,
    home: TempDir,
}

impl Setup {
    fn new() -> Self {
        let setup = Self { hub: Hub::start(), home: tempfile::tempdir().unwrap() };
        setup.hub.commit(&[
            ("tokenizer.json", TOKENIZER),
            ("config.json", CONFIG),
            ("tokenizer_config.json", TOKENIZER_CONFIG),
            ("chat_template.jinja", TEMPLATE),
        ]);
        let home = setup.home.path();
        fs::write(home.join("chat.json"), r#"[{"role": "user"}]"#).unwrap();
        fs::write(home.join("tools.json"), r#"{"messages": [{"role": "user"}], "tools": []}"#)
            .unwrap();
        setup
    }

    /// A program that knows only this user's home and this hub.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            // Windows has no sockets without it.
            .envs(std::env::var("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)))
            .env(if cfg!(windows) { "USERPROFILE" } else { "HOME" }, self.home.path())
            .env("HF_ENDPOINT", &self.hub.address)
            .current_dir(&self.home);
        command
    }

    /// Standard output, or standard error if the command fails.
    fn run(&self, variables: Variables, arguments: &str) -> Result<String, String> {
        let output = self
            .command(Path::new(env!("CARGO_BIN_EXE_token-count")))
            .envs(variables.iter().copied())
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        match output.status.code() {
            Some(0) => Ok(text(output.stdout)),
            Some(1) => Err(text(output.stderr)),
            _ => panic!("{output:?}"),
        }
    }

    #[track_caller]
    fn assert_fails(&self, variables: Variables, arguments: &str, cause: &str) {
        let error = self.run(variables, arguments).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    /// A path within the model's folder in the cache.
    fn cached(&self, path: &str) -> PathBuf {
        self.home.path().join(".cache/huggingface/hub/models--org--model").join(path)
    }

    /// A file of the first commit.
    fn in_snapshot(&self, name: &str) -> PathBuf {
        self.cached("snapshots").join(commit_id(0)).join(name)
    }
}
