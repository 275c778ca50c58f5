use burn::tensor::{Device, Tensor, TensorData};
use kindling_tensor::test_on_backends;
use kv_blocks::{ApproximateContext, Kv, Pairing, Passage, Rope};

test_on_backends!(composed_keys_are_those_of_a_fresh_prefill);

const DIM: usize = 8;

/// What a first layer makes of `tokens` from `position` on, with so many frequencies.
fn first_layer(
    tokens: &[u32],
    position: usize,
    pairing: Pairing,
    frequencies: &[f64],
    device: &Device,
) -> Tensor<4> {
    let rows = tokens.iter().zip(position..).flat_map(|(&token, position)| {
        let mut row: [f64; DIM] =
            std::array::from_fn(|channel| (f64::from(token) * 1.7 + channel as f64).sin());
        for (pair, frequency) in frequencies.iter().enumerate() {
            let [x, y] = if pairing == Pairing::HalfSplit {
                [pair, pair + frequencies.len()]
            } else {
                [2 * pair, 2 * pair + 1]
            };
            let (length, angle) =
                (row[x].hypot(row[y]), row[y].atan2(row[x]) + frequency * position as f64);
            (row[x], row[y]) = (length * angle.cos(), length * angle.sin());
        }
        row.map(|number| number as f32)
    });
    Tensor::from_data(TensorData::new(rows.collect(), [1, 1, tokens.len(), DIM]), device)
}

fn composed_keys_are_those_of_a_fresh_prefill(device: &Device) {
    for pairing in [Pairing::HalfSplit, Pairing::Interleaved] {
        let own = [0.9, 0.004, 0.3];
        for (rope, frequencies) in [
            (Rope::new(pairing, 1e4, 8).unwrap(), &[1.0, 0.1, 0.01, 0.001][..]),
            (Rope::new(pairing, 1e4, 4).unwrap(), &[1.0, 0.01]),
            (Rope::with_frequencies(pairing, own).unwrap(), &own),
        ] {
            let kv = |tokens: &[u32], position| Kv {
                keys: first_layer(tokens, position, pairing, frequencies, device),
                values: first_layer(tokens, 0, pairing, &[], device),
            };
            let swapped = |Kv { keys, values }| Kv { keys: values, values: keys };
            for (rope, arrange) in [
                (rope.clone(), &std::convert::identity as &dyn Fn(Kv) -> Kv),
                (rope.in_values(), &swapped),
            ] {
                let passages = [(&[1, 2, 3][..], 100_000), (&[4], 3), (&[5, 6], 0)].map(
                    |(tokens, position)| Passage { kv: arrange(kv(tokens, position)), position },
                );
                let composed = ApproximateContext::compose(&passages, &rope, device).unwrap();
                let (ours, fresh) =
                    (composed.approximate_kv().clone(), arrange(kv(&[1, 2, 3, 4, 5, 6], 0)));
                assert!(
                    ((ours.keys - fresh.keys).abs() + (ours.values - fresh.values).abs())
                        .max()
                        .into_scalar::<f32>()
                        < 1e-5
                );
                assert!(
                    ApproximateContext::compose(
                        &passages,
                        &Rope::new(pairing, 1e4, 10).unwrap(),
                        device
                    )
                    .is_err()
                );
            }
        }
    }
}
