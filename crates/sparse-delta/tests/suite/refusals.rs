use std::sync::atomic::{AtomicUsize, Ordering};

use burn::tensor::Device;
use sparse_delta::{
    Attention, Cell, Error, Genes, Normalization, RawFeatures, RowSource, Rows, Sampler, Shape,
    Table,
};

use crate::{SMALL, both_forms, identity, look_up_small, small, small_attention};

#[test]
fn bad_entries_name_their_cell_and_gene() {
    // Entry 1 of gene 4 of cell 2.
    let spoilt = |value: f32, column: u32| {
        let (mut values, mut columns) = small();
        (values[29], columns[29]) = (value, column);
        both_forms(&values, &columns).map(|entries| {
            let attention = Attention::from_arrays(SMALL, entries)
                .unwrap()
                .with_cell_names(["a", "b", "c"])
                .unwrap();
            look_up_small(attention).unwrap_err().to_string()
        })
    };
    for message in [spoilt(f32::NAN, 0), spoilt(f32::NEG_INFINITY, 0)].concat() {
        assert_eq!(message, "cell \"c\" (row 2), gene 4: the value of entry 1 is NaN or infinite");
    }
    for message in [spoilt(0.5, 5), spoilt(1e-7, u32::MAX)].concat() {
        assert!(
            message.starts_with("cell \"c\" (row 2), gene 4: the column of entry 1 is not in 0..5"),
            "{message}"
        );
    }
}

#[test]
fn bad_requests() {
    let attention = small_attention().with_cell_names(["a", "b", "a"]).unwrap();
    let (features, device) = (RawFeatures::new(attention, identity(5), 2).unwrap(), Device::flex());
    assert!(
        matches!(features.lookup(&[("b", "z")], Genes::All, &device), Err(Error::UnknownCell(name)) if name == "z")
    );
    assert!(matches!(
        features.lookup(&[("a", "b")], Genes::All, &device),
        Err(Error::AmbiguousCell(_))
    ));
    assert!(matches!(
        features.lookup(&[(0, 3)], Genes::All, &device),
        Err(Error::NoSuchRow { row: 3, cells: 3 })
    ));
    assert!(matches!(
        features.lookup(&[(0, 1)], &[5, 0], &device),
        Err(Error::NoSuchGene { gene: 5, genes: 5 })
    ));
    assert!(features.lookup(&[(0, "b"), (2, "b")], Genes::All, &device).is_ok());
}

#[test]
fn a_cell_of_ones_own_that_misbehaves() {
    struct Row(Option<usize>);
    impl Cell for Row {
        fn row_in(&self, _: &Attention) -> Result<usize, Error> {
            Ok(self.0.expect("no row"))
        }
    }
    let features = RawFeatures::new(small_attention(), identity(5), 2).unwrap();
    let sampler = Sampler::new(features.attention(), 1, 1, 0).unwrap();
    for (row, cause) in [(Some(3), "there is no row 3"), (None, "panicked: no row")] {
        let pairs = [(0, Row(row))];
        for error in [
            features.lookup(&pairs, Genes::All, &Device::flex()).unwrap_err(),
            features.select(&pairs, Genes::All).unwrap_err(),
            sampler.clone().among(&pairs).unwrap_err(),
            sampler.clone().between(&[0], &[Row(row)]).unwrap_err(),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}

#[test]
fn a_source_of_ones_own_that_misbehaves() {
    struct Faulty {
        /// It is told how often it was called before.
        shape: fn(usize) -> Shape,
        /// How many entries a cell has.
        len: fn() -> usize,
        calls: AtomicUsize,
    }
    impl RowSource for Faulty {
        fn shape(&self) -> Shape {
            (self.shape)(self.calls.fetch_add(1, Ordering::Relaxed))
        }
        fn rows(&self, _: usize, _: &[usize]) -> Result<Rows<'_>, Error> {
            let len = (self.len)();
            let [_, entries] = both_forms(&vec![1.0; len], &vec![0; len]);
            Ok(Rows::All(entries))
        }
    }
    let expect = |cause: &str, shape, len| {
        let attention = Attention::from_source(Faulty { shape, len, calls: 0.into() });
        let error = attention.and_then(look_up_small).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    };
    expect("expected 10 values, but got 9", |_| SMALL, || 9);
    expect("it panicked: no rows", |_| SMALL, || panic!("no rows"));
    expect(
        "shape has changed",
        |calls| if calls == 0 { SMALL } else { Shape { stored: 0, ..SMALL } },
        || 10,
    );
    expect("past the limit", |_| Shape { cells: 1 << 30, ..SMALL }, || 10);
}

#[test]
fn bad_settings() {
    let [entries, _] = both_forms(&[1.0; 4], &[0; 4]);
    assert!(matches!(
        Attention::from_arrays(SMALL, entries.clone()),
        Err(Error::WrongLength { expected: 30, .. })
    ));
    assert!(matches!(
        Attention::from_arrays(Shape { stored: 0, ..SMALL }, entries),
        Err(Error::BadShape(_))
    ));
    assert!(matches!(small_attention().with_cell_names(["a"]), Err(Error::WrongLength { .. })));
    assert!(matches!(
        small_attention().with_valid_genes(vec![true]),
        Err(Error::WrongLength { .. })
    ));

    assert!(matches!(Table::new(&[1.0; 5], 2), Err(Error::BadShape(_))));
    assert!(matches!(Table::new(&[1.0; 5], 0), Err(Error::BadShape(_))));
    assert!(matches!(
        Table::new(&[0.0, 0.0, 0.0, f32::NAN], 2),
        Err(Error::BadTableValue { gene: 1 })
    ));
    assert!(matches!(
        RawFeatures::new(small_attention(), identity(4), 2),
        Err(Error::WrongLength { .. })
    ));
    for top_k in [0, 6] {
        assert!(matches!(
            RawFeatures::new(small_attention(), identity(5), top_k),
            Err(Error::BadTopK { .. })
        ));
    }

    let normalize = |attention, pairs| {
        RawFeatures::new(attention, identity(5), 2)
            .unwrap()
            .normalize(Normalization { pairs, ..Default::default() })
    };
    assert!(matches!(normalize(small_attention(), 0), Err(Error::NoStatistics(_))));
    let no_valid_gene = small_attention().with_valid_genes(vec![false; 5]).unwrap();
    assert!(matches!(normalize(no_valid_gene, 9), Err(Error::NoStatistics(_))));
}
