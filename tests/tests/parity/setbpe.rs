use kindling_tests::replay;
use serde_json::json;
use setbpe::{Bins, Records};

#[derive(serde::Deserialize)]
struct Input {
    bins: Vec<u32>,
    cells: Vec<i32>,
    weights: Vec<u64>,
    vocab_size: usize,
}

#[test]
fn merges_and_report() {
    replay("setbpe", 1e-15, |Input { bins, cells, weights, vocab_size }| {
        let records = Records::weighted(&Bins::new(bins).unwrap(), cells, weights).unwrap();
        let (vocabulary, report) = setbpe::train(&records, vocab_size).unwrap();
        json!({"merges": vocabulary.merges(), "report": report})
    });
}
