use burn::tensor::{Device, Tensor};
use kindling_tensor::test_on_backends;
use kindling_tests::{replay, vectors};
use serde_json::json;
use sparse_delta::{Attention, Normalization, RawFeatures, Table};

test_on_backends!(features_and_statistics);

#[derive(serde::Deserialize)]
struct Input {
    file: String,
    table: Option<Vec<f32>>,
    width: usize,
    top_k: usize,
    target_std: f32,
    norm_n_pairs: usize,
    seed: u32,
    pairs: Vec<(String, String)>,
    genes: Vec<usize>,
}

fn features_and_statistics(device: &Device) {
    replay("sparse_delta", 1e-5, |input: Input| {
        let path = vectors().join(input.file);
        let table = input
            .table
            .map_or_else(|| Table::pca_basis(&path), |values| Table::new(&values, input.width));
        let raw =
            RawFeatures::new(Attention::open(&path).unwrap(), table.unwrap(), input.top_k).unwrap();
        let settings = Normalization {
            target_std: input.target_std,
            pairs: input.norm_n_pairs,
            seed: input.seed,
        };
        let features = raw.normalize(settings).unwrap();
        let numbers = |tensor: Tensor<3>| tensor.try_into_vec_as::<f32>().unwrap();
        json!({
            "mean": features.statistics().mean(),
            "variance": features.statistics().variance(),
            "raw": numbers(features.raw().lookup(&input.pairs, &input.genes, device).unwrap()),
            "normalized": numbers(features.lookup(&input.pairs, &input.genes, device).unwrap()),
        })
    });
}
