use burn::tensor::Device;
use kindling_tensor::test_on_backends;
use proptest::collection::vec;
use proptest::prelude::*;
use rand_mt::Mt;
use setbpe::{Codec, Dimension, Episode, Error, Escapes, Kind, Layout, forbidden_next};

use crate::runner;

test_on_backends!(batches_and_masks_as_tensors);

const DIMENSIONS: [Dimension; 4] = [
    Dimension { kind: Kind::Absolute, tolerance: 0.01 },
    Dimension { kind: Kind::Difference, tolerance: 0.05 },
    Dimension { kind: Kind::Discrete, tolerance: 0.1 },
    Dimension { kind: Kind::Absolute, tolerance: 0.003 },
];

/// A wave, another's changes, a gripper and a constant; with noise, steps serve better than ramps.
pub(crate) fn recording(steps: usize, noise: f64) -> Vec<f64> {
    let mut random = Mt::new(0);
    let mut jitter = || noise * (f64::from(random.next_u32() % 201) / 100.0 - 1.0);
    let step = |step: usize| {
        let angle = step as f64 / 17.0;
        [
            0.3 * angle.sin() + jitter(),
            0.1 * (angle / 3.0).cos() + jitter(),
            [-1.0, 0.73][step / 40 % 2],
            0.0,
        ]
    };
    (0..steps).flat_map(step).collect()
}

/// One codec of each kind of motion, in each layout.
fn codecs() -> [Codec; 4] {
    let ([smooth, noisy], [runs, sets]) =
        ([(0.0, "ramps"), (0.04, "steps")], [Layout::Runs, Layout::Sets]);
    [(smooth, runs), (noisy, runs), (smooth, sets), (noisy, sets)].map(
        |((noise, motion), layout)| {
            let actions = recording(600, noise);
            let chunks: Vec<_> = Episode::from(&actions).chunks(4, 20, 20).collect();
            let codec = Codec::fit_with(&chunks, &DIMENSIONS, 300, layout, |_| {}).unwrap();
            let json = serde_json::to_string(&codec).unwrap();
            assert!(json.contains(motion) && codec.vocab_size() <= 300);
            assert_eq!(json.contains("runs"), layout == runs);
            serde_json::from_str(&json).unwrap()
        },
    )
}

fn assert_within_tolerance(codec: &Codec, episode: Episode<'_>) -> Vec<u32> {
    let (tokens, steps) = (codec.encode(episode).unwrap(), episode.actions.len() / 4);
    let (decoded, mut drift) = (codec.decode(&tokens, steps, episode.start).unwrap(), 0.0);
    assert_eq!(decoded.len(), episode.actions.len());
    for ((decoded, value), dimension) in
        decoded.iter().zip(episode.actions).zip(DIMENSIONS.iter().cycle())
    {
        assert!((decoded - value).abs() <= dimension.tolerance, "{decoded} for {value}");
        drift += if dimension.kind == Kind::Difference { decoded - value } else { 0.0 };
        assert!(drift.abs() <= 0.025);
    }
    tokens
}

#[test]
fn any_episode_comes_back_within_tolerance_and_under_the_mask() {
    // Leaps far beyond those of the fit, in the gripper and the constant too.
    let leaps = vec((any::<prop::sample::Index>(), prop_oneof![-0.1..0.1, -1e6..1e6]), 0..12);
    let check = |codec: &Codec,
                 (steps, leaps, start): (
        usize,
        Vec<(prop::sample::Index, f64)>,
        Option<[f64; 4]>,
    )| {
        let mut actions = recording(steps, 0.01);
        leaps.iter().for_each(|(at, leap)| *at.get_mut(&mut actions) += leap);
        let start = start.as_ref().map(|start| &start[..]);
        let mut decoder = codec.decoder(steps, start).unwrap();
        for token in assert_within_tolerance(codec, Episode { actions: &actions, start }) {
            prop_assert!(decoder.mask(Escapes::Allowed)[token as usize]);
            decoder.push(token).unwrap();
        }
        Ok(())
    };
    for codec in codecs() {
        let start = proptest::option::of([-5.0..5.0, -5.0..5.0, -5.0..5.0, -5.0..5.0]);
        runner(100).run(&(1..90usize, leaps.clone(), start), |case| check(&codec, case)).unwrap();
    }
}

#[test]
fn long_episodes_do_not_drift_and_grippers_are_exact() {
    let actions = recording(20_000, 0.0);
    for codec in codecs() {
        let tokens = assert_within_tolerance(&codec, Episode::from(&actions));
        let decoded = codec.decode(&tokens, 20_000, None).unwrap();
        assert!(
            decoded
                .chunks(4)
                .zip(actions.chunks(4))
                .all(|(decoded, action)| decoded[2..] == action[2..])
        );
    }
    assert!(codecs()[0].encode(&actions).unwrap().len() < 10_000);
}

#[test]
fn the_mask_is_exactly_what_the_decoder_takes() {
    let mut random = Mt::new(1);
    for (codec, escapes) in
        codecs().iter().flat_map(|codec| [(codec, Escapes::Allowed), (codec, Escapes::Forbidden)])
    {
        for horizon in [1, 2, 7, 33, 70] {
            let (mut decoder, mut tokens, mut streamed) =
                (codec.decoder(horizon, None).unwrap(), Vec::new(), Vec::new());
            while !decoder.is_done() {
                let taken: Vec<_> = (0..codec.vocab_size() as u32)
                    .map(|token| decoder.clone().push(token).is_ok())
                    .collect();
                assert_eq!(decoder.mask(Escapes::Allowed), taken);
                let valid: Vec<_> = (0..)
                    .zip(decoder.mask(escapes))
                    .filter_map(|(token, is_valid)| is_valid.then_some(token))
                    .collect();
                assert!(
                    escapes == Escapes::Allowed
                        || valid.iter().all(|&token| token < codec.vocab_size() as u32 - 32)
                );
                tokens.push(valid[random.next_u32() as usize % valid.len()]);
                streamed.extend_from_slice(decoder.push(tokens[tokens.len() - 1]).unwrap());
                assert_eq!(streamed.len(), 4 * decoder.steps());
            }
            assert!(
                !decoder.mask(escapes).contains(&true)
                    && streamed.iter().all(|value| value.is_finite())
            );
            assert_eq!(codec.decode(&tokens, horizon, None).unwrap(), streamed);
        }
    }
}

#[test]
fn tokens_of_the_wrong_length_or_of_no_action_are_errors() {
    let ([codec, ..], actions) = (codecs(), recording(20, 0.0));
    let tokens = codec.encode(&actions).unwrap();
    assert!(matches!(
        codec.decode(&tokens, 21, None),
        Err(Error::Unfinished { steps: 20, horizon: 21 })
    ));
    assert!(matches!(codec.decode(&tokens, 19, None), Err(Error::InvalidToken { .. })));
    assert!(matches!(codec.decode(&[300], 20, None), Err(Error::UnknownToken { token: 300, .. })));
    assert!(matches!(codec.decode(&tokens, 20, Some(&[0.0])), Err(Error::RowLength { .. })));
}

#[test]
fn values_that_cannot_be_held_are_named() {
    let ([codec, ..], good) = (codecs(), recording(5, 0.0));
    for (value, cause) in [(f64::NAN, " is NaN"), (1e14, ": floats cannot hold")] {
        let mut bad = good.clone();
        bad[4 * 2 + 3] = value;
        let episodes = [Episode::from(&good), Episode::from(&bad)];
        for error in [
            codec.encode_each(&episodes).find_map(Result::err),
            Codec::fit(&episodes, &DIMENSIONS, 300).err(),
        ] {
            assert!(
                error
                    .unwrap()
                    .to_string()
                    .starts_with(&format!("episode 1, step 2, dimension 3{cause}"))
            );
        }
    }
}

#[test]
fn many_episodes_keep_their_order_and_their_numbers() {
    let ([codec, ..], mut actions) = (codecs(), recording(5000, 0.0));
    actions[4 * 4321] = f64::NAN;
    let episodes: Vec<_> = actions.chunks(4).map(Episode::from).collect();
    let all: Vec<_> = codec.encode_each(&episodes).collect();
    assert!(all[4321].as_ref().unwrap_err().to_string().starts_with("episode 4321,"));
    let alone = episodes.iter().map(|&episode| codec.encode(episode).ok());
    assert!(all.into_iter().map(Result::ok).eq(alone));
}

#[test]
fn bad_settings_and_files() {
    let actions = recording(300, 0.0);
    let refusal = |kind, tolerance, vocab_size| {
        Codec::fit(&[Episode::from(&actions)], &[Dimension { kind, tolerance }; 4], vocab_size)
            .unwrap_err()
            .to_string()
    };
    assert!([0.0, -1.0, f64::NAN].iter().all(|&tolerance| refusal(Kind::Absolute, tolerance, 300).contains("tolerance above 0")));
    assert!(refusal(Kind::Absolute, 0.1, 40).contains("at least"));
    assert!(refusal(Kind::Discrete, 1e-4, 300).contains("not discrete"));
    assert!(Codec::fit(&[], &DIMENSIONS, 300).unwrap_err().to_string().contains("no steps"));
    assert_within_tolerance(
        &Codec::fit(&[Episode::from(&actions[..4])], &DIMENSIONS, 42).unwrap(),
        Episode::from(&actions),
    );

    let read = |merges: &str| {
        let dimension =
            r#"{"kind": "absolute", "tolerance": 0.5, "motion": {"ramps": 2}, "reach": 1}"#;
        serde_json::from_str::<Codec>(&format!(
            r#"{{"version": 1, "dimensions": [{dimension}], "spatial_merges": [], "temporal_merges": {merges}}}"#
        ))
    };
    // Speed up by one unit and hold; then an escape of -2.
    assert_eq!(
        read("[[2, 1, 1]]").unwrap().decode(&[3, 4 + 3], 3, None).unwrap(),
        [0.4995, 0.999, 0.4995]
    );
    for (merges, cause) in [
        ("[[0, 3, 1]]", "does not exist"),
        ("[[0, 0, 0]]", "offset"),
        ("[[0, 0, 1], [3, 0, 1]]", "overlap"),
    ] {
        assert!(read(merges).unwrap_err().to_string().contains(cause), "{merges}");
    }
}

#[test]
fn saved_runs_start_at_any_dimension_that_has_atoms_for_them() {
    let read = |runs: &str| {
        let dimensions = [1, 0].map(|reach| format!(r#"{{"kind": "absolute", "tolerance": 0.5, "motion": {{"steps": 1}}, "reach": {reach}}}"#));
        let (dimensions, merges) =
            (dimensions.join(","), r#""spatial_merges": [], "temporal_merges": []"#);
        serde_json::from_str::<Codec>(&format!(
            r#"{{"version": 1, "dimensions": [{dimensions}], {merges}, "runs": [{runs}]}}"#
        ))
    };
    // Atoms -1, 0 and 1, and then the run 0, 1, 0. The second dimension never moved.
    let codec = read(r#"{"len": 3, "marks": [[1, 1]]}"#).unwrap();
    assert_eq!(codec.decode(&[0, 3], 2, None).unwrap(), [-0.999, 0.0, 0.0, 0.0]);
    assert!(
        codec.decode(&[3, 1], 2, None).unwrap_err().to_string().contains("further than the fit")
    );
    for run in [
        r#"{"len": 0, "marks": []}"#,
        r#"{"len": 2, "marks": [[2, 1]]}"#,
        r#"{"len": 999, "marks": []}"#,
    ] {
        assert!(read(run).unwrap_err().to_string().contains("run 0"), "{run}");
    }
}

#[test]
fn the_first_leap_from_zero_cannot_be_sampled() {
    let dimension = Dimension { kind: Kind::Absolute, tolerance: 0.01 };
    let episodes = [None, Some(&[0.0][..])].map(|start| Episode { actions: &[1.5; 40], start });
    let codec = Codec::fit(&episodes.repeat(5), &[dimension], 4096).unwrap();
    let decoder = codec.decoder(32, None).unwrap();
    for (token, _) in (0..).zip(decoder.mask(Escapes::Forbidden)).filter(|&(_, is_valid)| is_valid)
    {
        assert!(decoder.clone().push(token).unwrap().iter().all(|&value| value == 0.0));
    }
}

fn batches_and_masks_as_tensors(device: &Device) {
    let (long, short) = (recording(30, 0.0), recording(3, 0.0));
    let codec = Codec::fit(&[Episode::from(&long)], &DIMENSIONS, 100).unwrap();
    let (batch, forbidden) =
        codec.training_batch(&[Episode::from(&short), Episode::from(&long)], device).unwrap();
    let [tokens, others] = [&short, &long].map(|actions| codec.encode(actions).unwrap());
    assert_eq!(batch.ids.to_data().iter::<u32>().take(tokens.len()).collect::<Vec<_>>(), tokens);
    assert_eq!(
        batch.attention_mask.bool_not().int().sum().into_scalar::<i64>(),
        tokens.len().abs_diff(others.len()) as i64
    );
    assert_eq!(
        forbidden.clone().int().gather(2, batch.ids.unsqueeze_dim(2)).sum().into_scalar::<i64>(),
        0
    );

    let decoder = codec.decoder(3, None).unwrap();
    let expected: Vec<_> =
        decoder.mask(Escapes::Allowed).iter().map(|is_valid| !is_valid).collect();
    for mask in [
        forbidden.into_data(),
        forbidden_next(&[decoder], Escapes::Allowed, device).unwrap().into_data(),
    ] {
        assert_eq!(mask.iter::<bool>().take(codec.vocab_size()).collect::<Vec<_>>(), expected);
    }
}
