//! setbpe's files.

use setbpe::{Codec, Escapes, Vocabulary};

const STEPS: usize = 6;

pub(crate) fn vocabulary(bytes: &[u8]) -> bool {
    let Ok(vocabulary) = serde_json::from_slice::<Vocabulary>(bytes) else { return false };
    let counts = vocabulary.bins().counts();
    let rows: Vec<Vec<_>> = (0..300u32)
        .map(|row| (0..).zip(counts).map(|(at, bins)| ((row >> (at % 8)) % bins) as i32).collect())
        .collect();
    let together = vocabulary.encode_rows(&rows.concat()).unwrap();
    for (row, tokens) in rows.iter().zip(together.rows()).take(20) {
        assert_eq!(vocabulary.encode(row).unwrap(), tokens);
        assert_eq!(&vocabulary.decode(tokens).unwrap(), row);
    }
    true
}

pub(crate) fn codec(bytes: &[u8]) -> bool {
    let Ok(codec) = serde_json::from_slice::<Codec>(bytes) else { return false };
    let saved = serde_json::to_value(&codec).unwrap();
    let tolerance =
        |at: usize| saved["dimensions"][at % codec.dimensions()]["tolerance"].as_f64().unwrap();

    let actions: Vec<_> =
        (0..STEPS * codec.dimensions()).map(|at| (at / 4 % 3) as f64 * tolerance(at)).collect();
    if let Ok(tokens) = codec.encode(&actions) {
        for (at, decoded) in codec.decode(&tokens, STEPS, None).unwrap().into_iter().enumerate() {
            assert!((decoded - actions[at]).abs() <= tolerance(at));
        }
    }
    for escapes in [Escapes::Forbidden, Escapes::Allowed] {
        let (mut decoder, mut choices) =
            (codec.decoder(STEPS, None).unwrap(), bytes.iter().cycle());
        // A mask takes time for each token of the vocabulary.
        for _ in 0..(1 << 22) / codec.vocab_size() {
            let valid: Vec<_> = (0..).zip(decoder.mask(escapes)).filter(|token| token.1).collect();
            assert_eq!(valid.is_empty(), decoder.is_done());
            let Some(choice) = usize::from(*choices.next().unwrap()).checked_rem(valid.len())
            else {
                break;
            };
            assert!(decoder.push(valid[choice].0).unwrap().iter().all(|value| value.is_finite()));
        }
    }
    true
}
