//! A temporary folder to run the command in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;

pub(super) struct Folder(tempfile::TempDir);

/// What data came back as, after `encode` and `decode`.
pub(super) struct Decoded {
    pub(super) names: String,
    /// Such as `3: 1 2, 3 4; 17: 5 6`, with values to one decimal.
    pub(super) episodes: String,
    /// What `encode` printed on standard error.
    pub(super) notes: String,
}

impl Folder {
    pub(super) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// The folders above it are made.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(super) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(super) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(super) fn command(&self, arguments: &str) -> Command {
        super::command(self.0.path(), arguments)
    }

    #[track_caller]
    pub(super) fn succeed(&self, arguments: &str) -> Output {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments}: {message}");
        output
    }

    #[track_caller]
    pub(super) fn report(&self, arguments: &str) -> Value {
        serde_json::from_slice(&self.succeed(arguments).stdout).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_refused(&self, arguments: &str, cause: &str) {
        super::assert_refused(self.0.path(), arguments, cause);
    }

    /// Writes `codec.json`. `data` may have options after it.
    #[track_caller]
    pub(super) fn fit(&self, data: &str) -> Value {
        self.report(&fit(data))
    }

    #[track_caller]
    pub(super) fn assert_unfit(&self, data: &str, cause: &str) {
        self.assert_refused(&fit(data), cause);
    }

    /// Through the codec that was last fitted.
    #[track_caller]
    pub(super) fn encode(&self, data: &str) -> Decoded {
        let notes = self.succeed(&format!("encode codec.json {data} -o tokens.jsonl")).stderr;
        self.succeed("decode codec.json tokens.jsonl -o decoded.csv");
        let table = self.read("decoded.csv");
        let mut lines = table.lines();
        let names = lines.next().unwrap().strip_prefix("episode,step,").unwrap().into();
        let rows: Vec<Vec<_>> = lines.map(|line| line.split(',').collect()).collect();
        let mut episodes = Vec::new();
        for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
            let steps: Vec<_> = rows.iter().map(|row| rounded(&row[2..])).collect();
            episodes.push(format!("{}: {}", rows[0][0], steps.join(", ")));
        }
        Decoded { names, episodes: episodes.join("; "), notes: String::from_utf8(notes).unwrap() }
    }

    /// Through a codec of its own.
    #[track_caller]
    pub(super) fn round_trip(&self, data: &str) -> Decoded {
        self.fit(data);
        self.encode(data)
    }
}

impl Decoded {
    #[track_caller]
    pub(super) fn assert(&self, episodes: &str, note: &str) {
        assert_eq!(self.episodes, episodes);
        assert!(self.notes.contains(note), "{}", self.notes);
        assert_eq!(self.notes.is_empty(), note.is_empty(), "{}", self.notes);
    }
}

fn fit(data: &str) -> String {
    format!(
        "fit {data} --tolerance 0.01 --kind discrete --vocab-size 99 --layout runs -o codec.json"
    )
}

fn rounded(fields: &[&str]) -> String {
    let round = |field: &&str| (field.parse::<f64>().unwrap() * 10.0).round() / 10.0 + 0.0;
    fields.iter().map(|field| round(field).to_string()).collect::<Vec<_>>().join(" ")
}
