use setbpe::{Bins, Error, Records, Vocabulary, train};

#[test]
fn bad_training_input() {
    assert!(matches!(Bins::new([]), Err(Error::DimensionCount(0))));
    assert!(matches!(Bins::new([3, 0]), Err(Error::BinCount { dimension: 1, bins: 0 })));
    assert!(matches!(Bins::new([65_536; 300]), Err(Error::VocabTooLarge(_))));

    let bins = Bins::new([3, 2]).unwrap();
    let refusal = |cells: &[i32], weights: &[u64]| {
        Records::weighted(&bins, cells.into(), weights.into()).unwrap_err()
    };
    assert!(matches!(refusal(&[0, 0, 0], &[1]), Error::RaggedRows { cells: 3, dimensions: 2 }));
    assert!(matches!(
        refusal(&[0, 0, 2, 2], &[1, 1]),
        Error::CellOutOfRange { row: 1, dimension: 1, cell: 2, .. }
    ));
    assert!(matches!(refusal(&[-2, 0], &[1]), Error::CellOutOfRange { cell: -2, .. }));
    assert!(matches!(refusal(&[-1, -1], &[1]), Error::EmptyRow { row: 0 }));
    assert!(matches!(refusal(&[0, 0], &[1, 1]), Error::WeightCount { weights: 2, rows: 1 }));
    assert!(matches!(refusal(&[0, 0], &[0]), Error::NoWeight));
    assert!(matches!(refusal(&[0, 0], &[1 << 63]), Error::WeightOverflow));
    assert!(matches!(Records::aggregate(&bins, &[]), Err(Error::NoWeight)));

    let records = Records::weighted(&bins, vec![0, 0], vec![(1 << 63) - 1]).unwrap();
    assert_eq!(train(&records, 9).unwrap().1.compression, 2.0);
    assert!(matches!(train(&records, 4), Err(Error::VocabTooSmall { vocab_size: 4, atoms: 5 })));
    assert!(matches!(train(&records, usize::MAX), Err(Error::VocabTooLarge(_))));
}

#[test]
fn bad_rows_and_tokens() {
    let vocabulary = Vocabulary::new(Bins::new([2, 2, 2]).unwrap(), vec![[4, 1]]).unwrap();
    assert_eq!(vocabulary.encode(&[1, 1, 0]).unwrap(), [6, 3]);
    assert!(matches!(
        vocabulary.encode(&[0; 6]),
        Err(Error::RowLength { found: 6, dimensions: 3 })
    ));
    assert!(matches!(
        vocabulary.encode_rows(&[0, 0, 0, 0, 9, 0]),
        Err(Error::CellOutOfRange { row: 1, .. })
    ));
    assert!(matches!(
        vocabulary.decode(&[7]),
        Err(Error::UnknownToken { token: 7, vocab_size: 7 })
    ));
    assert!(matches!(vocabulary.decode(&[6]), Err(Error::Uncovered { dimension: 1 })));
    assert!(matches!(
        vocabulary.decode(&[6, 2, 5]),
        Err(Error::Overlap { token: 5, dimension: 2 })
    ));
    assert!(matches!(
        vocabulary.decode_active(&[6], &[true, false, false]),
        Err(Error::Inactive { dimension: 2 })
    ));
}

#[test]
fn bad_files() {
    let read =
        |rest: &str| serde_json::from_str::<Vocabulary>(&format!(r#"{{"bins": [2, 2], {rest}}}"#));
    let sound = read(r#""spatial_merges": [[0, 2]]"#).unwrap();
    let saved = r#"{"version":1,"bins":[2,2],"spatial_merges":[[0,2]],"temporal_merges":[]}"#;
    assert_eq!(serde_json::to_string(&sound).unwrap(), saved);
    for (rest, cause) in [
        (r#""spatial_merges": [[0, 4]]"#, "does not exist yet"),
        (r#""spatial_merges": [[0, 1]]"#, "share a dimension"),
        (r#""spatial_merges": [[0, 2], [4, 3]]"#, "merge 1, of 4 and 3, joins"),
        (r#""spatial_merges": [[0, 2], [2, 0]]"#, "repeats"),
        (r#""spatial_merges": [], "temporal_merges": [[0, 0, 1]]"#, "temporal"),
        (r#""spatial_merges": [], "version": 2"#, "version 2"),
    ] {
        let message = read(rest).unwrap_err().to_string();
        assert!(message.contains(cause), "{message:?} lacks {cause:?}");
    }
}
