//! Files as each format wrote them, in `tests/samples`. They must keep opening: never rewrite them.

use std::fs;

use serde_json::{Value, json};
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
        for tokens_file in [tokens_file, format!("tokens-2-{name}.jsonl")] {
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

#[test]
fn a_digest_is_that_of_the_samples_however_often_the_codec_is_saved() {
    for name in ["runs", "sets"] {
        let line = sample(&format!("tokens-2-{name}.jsonl"));
        let line: Value = serde_json::from_str(line.lines().next().unwrap()).unwrap();
        let codec: Codec = serde_json::from_str(&sample(&format!("codec-1-{name}.json"))).unwrap();
        let saved = serde_json::to_string_pretty(&codec).unwrap();
        assert_eq!(codec.digest(), line["codec"]);
        assert_eq!(serde_json::from_str::<Codec>(&saved).unwrap().digest(), line["codec"]);
    }
}

#[test]
fn a_digest_changes_with_all_that_decides_decoding_and_nothing_else() {
    let digest_with = |name: &str, edit: &dyn Fn(&mut Value)| {
        let mut saved = serde_json::from_str(&sample(&format!("codec-1-{name}.json"))).unwrap();
        edit(&mut saved);
        serde_json::from_value::<Codec>(saved).unwrap().digest()
    };
    for (pointer, value, matters) in [
        ("/dimensions/0/kind", json!("difference"), true),
        ("/dimensions/0/tolerance", json!(0.010_000_01), true),
        ("/dimensions/0/motion", json!({"steps": 3}), true),
        ("/dimensions/0/motion", json!({"ramps": 2}), true),
        ("/dimensions/0/reach", json!(13), true),
        ("/dimensions/2/levels/1", json!(2.0), true),
        ("/runs/0/marks/0/1", json!(7), true),
        ("/runs/0/len", json!(5), true),
        ("/names/0", json!("hip"), false),
        ("/dimensions/2/levels/1", json!(1f64.next_down()), false),
    ] {
        let edited =
            digest_with("runs", &|saved| *saved.pointer_mut(pointer).unwrap() = value.clone());
        assert_eq!(edited != digest_with("runs", &|_| ()), matters, "{pointer}");
    }
    for merges in ["spatial_merges", "temporal_merges"] {
        let swapped =
            digest_with("sets", &|saved| saved[merges].as_array_mut().unwrap().swap(0, 1));
        assert_ne!(swapped, digest_with("sets", &|_| ()), "{merges}");
    }
}
