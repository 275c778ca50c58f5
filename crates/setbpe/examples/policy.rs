//! Trains a tiny policy on the tokens of circular motion, and samples valid actions from it.
//!
//! `cargo run --release -p setbpe --features flex --example policy`

use burn::tensor::activation::{log_softmax, softmax};
use burn::tensor::module::embedding;
use burn::tensor::{Device, Int, Tensor};
use rand_mt::Mt;
use setbpe::{Codec, Dimension, Episode, Error, Escapes, Kind, forbidden_next};

const HORIZON: usize = 24;

fn main() -> Result<(), Error> {
    let circle: Vec<f64> = (0..4000)
        .map(|step| f64::from(step) / 23.0)
        .flat_map(|angle| [angle.sin(), 1.0 - angle.cos()])
        .collect();
    let chunks: Vec<_> = Episode::from(&circle).chunks(2, HORIZON, 31).collect();
    let codec =
        Codec::fit(&chunks, &[Dimension { kind: Kind::Absolute, tolerance: 0.02 }; 2], 160)?;

    // The policy is a table of logits by the previous token, with a last row for the first.
    let (device, vocab_size) = (Device::flex().autodiff(), codec.vocab_size());
    let (batch, forbidden) = codec.training_batch(&chunks, &device)?;
    let [rows, longest] = batch.ids.dims();
    let previous = Tensor::cat(
        vec![Tensor::full([rows, 1], vocab_size as i64, &device), batch.ids.clone()],
        1,
    )
    .narrow(1, 0, longest);
    let is_real = batch.attention_mask.float();
    let mut table = Tensor::<2>::zeros([vocab_size + 1, vocab_size], &device);
    for epoch in 0..=60 {
        table = table.require_grad();
        let logits = embedding(table.clone(), previous.clone()).mask_fill(forbidden.clone(), -1e9);
        let likelihoods = log_softmax(logits, 2)
            .gather(2, batch.ids.clone().unsqueeze_dim(2))
            .squeeze_dim::<2>(2);
        let loss = -(likelihoods * is_real.clone()).sum() / is_real.clone().sum();
        let gradient = table.grad(&loss.backward()).expect("the loss depends on the table");
        table = (table.without_autodiff() - gradient * 60.0).autodiff();
        if epoch % 20 == 0 {
            println!("epoch {epoch:>2}: loss {:.2}", loss.into_scalar::<f32>());
        }
    }

    let (mut decoder, mut previous, mut random) =
        (codec.decoder(HORIZON, None)?, vocab_size as u32, Mt::new(0));
    while !decoder.is_done() {
        let logits = table.clone().select(0, Tensor::<1, Int>::from_data([previous], &device));
        let forbidden =
            forbidden_next(std::slice::from_ref(&decoder), Escapes::Forbidden, &device)?;
        let chances = softmax(logits.mask_fill(forbidden, f32::NEG_INFINITY), 1).into_data();
        // The token whose exponential clock rings first.
        let rings = chances
            .iter::<f64>()
            .map(|chance| -((f64::from(random.next_u32()) + 0.5) / 2f64.powi(32)).ln() / chance);
        previous =
            (0..).zip(rings).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(token, _)| token);
        let steps = decoder.push(previous)?;
        println!(
            "token {previous:>3} completes {:>2} steps, to {:.2?}",
            steps.len() / 2,
            steps.rchunks(2).next().unwrap_or_default()
        );
    }
    Ok(())
}
