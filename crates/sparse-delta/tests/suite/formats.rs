//! Files as each format wrote them, in `tests/samples`. They must keep opening: never rewrite them.

use burn::tensor::Device;
use sparse_delta::{Attention, Normalization, RawFeatures, Table};

use crate::numbers;

const CACHE: &str = "tests/samples/cache-1.h5";

#[test]
fn a_cache_and_statistics_of_each_format_give_their_features() {
    let (attention, table) = (Attention::open(CACHE).unwrap(), Table::pca_basis(CACHE).unwrap());
    assert_eq!(attention.valid_genes(), [0, 1, 2, 3]);
    let raw = RawFeatures::new(attention, table, 3).unwrap();
    // At gene g, cell c has 1 in column g + c and (c + 1) / 4 in column g - 1. Table row n is (n, n * n).
    let features = raw.lookup(&[("c0", "c1")], &[0, 2], &Device::flex()).unwrap();
    assert_eq!(numbers(features), [2.0, 5.0, 1.25, 5.25]);

    let measured = raw.clone().normalize(Normalization::default()).unwrap();
    for version in [1, 2] {
        let saved = raw.clone().load_statistics(format!("tests/samples/statistics-{version}.json"));
        assert_eq!(saved.unwrap().statistics(), measured.statistics());
    }
}
