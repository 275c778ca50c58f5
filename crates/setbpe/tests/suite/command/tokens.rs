//! Token files, and what the command prints.

use serde_json::{Value, json};

use super::folder::Folder;

const DECODE: &str = "decode codec.json tokens.jsonl -o out.npy";

#[test]
fn each_line_names_its_codec_and_episode() {
    let folder = Folder::new();
    folder.write("a.csv", "episode,x\n17,1\n17,2\npick,2\n");
    let digest = folder.fit("a.csv")["codec"].clone();
    folder.encode("a.csv");
    let ours = folder.read("tokens.jsonl");
    for line in ours.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!([&line["version"], &line["codec"]], [&json!(2), &digest]);
    }
    let report = folder.report(DECODE);
    assert_eq!([&report["episode_ids"], &report["steps"]], [&json!([17, "pick"]), &json!([2, 1])]);

    // Every token of the one codec is valid in the other.
    folder.write("a.csv", "episode,x\n17,5\n17,6\npick,6\n");
    folder.round_trip("a.csv");
    let theirs = folder.read("tokens.jsonl");
    folder.write("tokens.jsonl", &format!("{theirs}{ours}"));
    folder.assert_refused(DECODE, "line 3: its tokens are of codec");

    for (line, cause) in [
        (r#"{"version": 2, "steps": 1, "tokens": [0]}"#, "no `codec`"),
        (r#"{"version": 3, "ids": [0]}"#, "a newer setbpe"),
    ] {
        folder.write("tokens.jsonl", line);
        folder.assert_refused(DECODE, cause);
    }
    folder.write("tokens.jsonl", r#"{"steps": 1, "tokens": [0]}"#);
    assert!(String::from_utf8(folder.succeed(DECODE).stderr).unwrap().contains("name no codec"));
}

#[test]
fn a_closed_pipe_changes_no_outcome() {
    let folder = Folder::new();
    folder.write("a.csv", "time,x\n0,1\n1,2\n2,3\n");
    folder.write("old.jsonl", r#"{"steps": 0, "tokens": []}"#);
    for (arguments, code) in [
        ("fit a.csv --horizon 2 --tolerance 1 --vocab-size 99 -o codec.json", 0),
        ("encode codec.json a.csv --horizon 2 -o tokens.jsonl", 0),
        ("eval codec.json a.csv", 0),
        ("decode codec.json old.jsonl -o out.npy", 0),
        ("--help", 0),
        ("eval codec.json missing.csv", 1),
        ("eval", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(arguments);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments}");
    }
}
