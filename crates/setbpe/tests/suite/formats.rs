//! Files as format 1 wrote them, in `tests/samples`. They must keep opening: never rewrite them.

use std::fs;

use serde_json::Value;
use setbpe::{Codec, Layout, Vocabulary};

fn sample(name: &str) -> String {
    fs::read_to_string(format!("tests/samples/{name}")).unwrap()
}

#[test]
fn a_vocabulary_of_format_1_keeps_its_tokens() {
    let vocabulary: Vocabulary = serde_json::from_str(&sample("vocabulary-1.json")).unwrap();
    assert_eq!(vocabulary.encode(&[8, 8, 0]).unwrap(), [37]);
    assert_eq!(vocabulary.decode(&[36, 35]).unwrap(), [8, 8, 1]);
}

#[test]
fn codecs_and_tokens_of_format_1_decode_to_their_actions() {
    let table = sample("actions.csv");
    let fields = table.lines().skip(1).flat_map(|line| line.split(',').skip(1));
    let actions: Vec<f64> = fields.map(|field| field.parse().unwrap()).collect();
    for (name, layout) in [("runs", Layout::Runs), ("sets", Layout::Sets)] {
        let (codec_file, tokens_file) =
            (format!("codec-1-{name}.json"), format!("tokens-1-{name}.jsonl"));
        let codec: Codec = serde_json::from_str(&sample(&codec_file)).unwrap();
        assert_eq!(codec.layout(), layout);
        assert_eq!(codec.names(), ["shoulder", "elbow", "gripper"]);

        let mut decoded = Vec::new();
        for line in sample(&tokens_file).lines() {
            let mut line: Value = serde_json::from_str(line).unwrap();
            let tokens: Vec<u32> = serde_json::from_value(line["tokens"].take()).unwrap();
            let start: Vec<f64> = serde_json::from_value(line["start"].take()).unwrap();
            decoded.extend(codec.decode(&tokens, 40, Some(&start)).unwrap());
        }
        assert_eq!(decoded.len(), actions.len());
        for ((a, b), bound) in decoded.iter().zip(&actions).zip([0.01, 0.02, 0.0].iter().cycle()) {
            assert!((a - b).abs() <= *bound, "{name}: {a} for {b}");
        }

        #[cfg(feature = "cli")]
        {
            let folder = tempfile::tempdir().unwrap();
            for file in [&codec_file, &tokens_file] {
                fs::write(folder.path().join(file), sample(file)).unwrap();
            }
            crate::command::run(
                folder.path(),
                &format!("decode {codec_file} {tokens_file} -o out"),
            );
            let written = npyz::NpyFile::new(fs::File::open(folder.path().join("out")).unwrap());
            assert_eq!(written.unwrap().into_vec::<f64>().unwrap(), decoded);
        }
    }
}
