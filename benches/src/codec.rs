use anyhow::Result;
use rand_mt::Mt;
use setbpe::{Codec, Dimension, Episode, Escapes, Kind, Layout};

use crate::measure::{Figure, Target, median, seconds};
use crate::setup::{Setup, read_npy};

const STEPS: usize = 30;

#[derive(serde::Deserialize)]
struct Fast {
    dimensions: usize,
    tokens_per_chunk: f64,
    rms_error: f64,
    max_error: f64,
    encode: f64,
    encode_batched: f64,
    decode: f64,
    decode_batched: f64,
    softmax: f64,
}

fn fit(
    actions: &[f64],
    steps: usize,
    dimensions: usize,
    tolerance: f64,
    layout: Layout,
) -> Result<Codec> {
    let episodes: Vec<_> = actions.chunks(steps * dimensions).map(Episode::from).collect();
    let dimensions = vec![Dimension { kind: Kind::Absolute, tolerance }; dimensions];
    Ok(Codec::fit_with(&episodes, &dimensions, 4096, layout, |_| {})?)
}

/// Each chunk's tokens, and the RMS error of them all.
fn round_trip(codec: &Codec, chunks: &[f64]) -> Result<(Vec<Vec<u32>>, f64)> {
    let tokens = chunks
        .chunks(STEPS * codec.dimensions())
        .map(|chunk| codec.encode(chunk))
        .collect::<Result<Vec<_>, _>>()?;
    let decoded = tokens
        .iter()
        .map(|tokens| codec.decode(tokens, STEPS, None))
        .collect::<Result<Vec<_>, _>>()?;
    let squares: f64 = decoded
        .iter()
        .flatten()
        .zip(chunks)
        .map(|(decoded, value)| (decoded - value).powi(2))
        .sum();
    Ok((tokens, (squares / chunks.len() as f64).sqrt()))
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let recordings = setup.shared.iter().map(|shared| std::fs::read_dir(shared.join("data/robot")));
    let mut recordings: Vec<_> =
        recordings.flatten().flatten().flatten().map(|entry| entry.path()).collect();
    recordings.sort();
    for recording in recordings.iter().filter(|path| path.is_dir()) {
        let name = recording.file_name().unwrap_or_default().display();
        let folder = setup.scratch()?;
        let fast: Fast =
            serde_json::from_str(&setup.script("fast_figures.py", &[recording, &folder.path()])?)?;
        let read = |file| {
            anyhow::Ok(
                read_npy::<f32>(&folder.path().join(file))?
                    .into_iter()
                    .map(f64::from)
                    .collect::<Vec<_>>(),
            )
        };
        let (train, test) = (read("train.npy")?, read("test.npy")?);
        println!("{name}, held-out chunks      tokens   RMS error   worst error");
        let line = |name, tokens: f64, rms: f64, worst: f64| {
            println!("    {name:<20}{tokens:>8.1}{rms:>12.4}{worst:>14.4}")
        };
        line("FAST", fast.tokens_per_chunk, fast.rms_error, fast.max_error);
        let fitted = |tolerance, layout| {
            let codec = fit(&train, STEPS, fast.dimensions, tolerance, layout)?;
            let (tokens, rms) = round_trip(&codec, &test)?;
            anyhow::Ok((tokens.concat().len() as f64 / tokens.len() as f64, rms, codec, tokens))
        };
        let (count, mut rms, codec, tokens) = fitted(fast.max_error, Layout::Best)?;
        line("at its worst error", count, rms, fast.max_error);
        // The error is nearly proportional to the tolerance.
        let mut tolerance = fast.max_error;
        for attempt in 0.. {
            tolerance *= 0.995 * fast.rms_error / rms;
            let count;
            (count, rms, ..) = fitted(tolerance, Layout::Best)?;
            if rms <= fast.rms_error && (rms > 0.98 * fast.rms_error || attempt >= 3) {
                line("at its RMS error", count, rms, tolerance);
                break;
            }
        }
        for tolerance in [fast.max_error, tolerance] {
            let (count, rms, ..) = fitted(tolerance, Layout::Sets)?;
            line("with sets alone", count, rms, tolerance);
        }
        speeds(&codec, &test, &tokens, &fast)?;
    }

    // Twice-smoothed noise, like the spatial trainer's workload, at a tolerance of a twentieth of its
    // standard deviation.
    let (mut random, mut states) = (Mt::new(0), [[0.0; 2]; 14]);
    let mut next = |at: usize| {
        let [velocity, position] = &mut states[at % 14];
        *velocity = 0.9 * *velocity + f64::from(random.next_u32()) / f64::from(u32::MAX) - 0.5;
        *position = 0.9 * *position + *velocity;
        *position
    };
    let actions: Vec<_> = (0..14_000_000).map(&mut next).collect();
    let (_, _, reference) = crate::setbpe::workload(setup, 1_000_000, 2)?;
    for layout in [Layout::Best, Layout::Sets] {
        let fitting =
            seconds(|| fit(&actions, 250, 14, 0.25, layout).expect("the workload is valid"));
        Figure::time(&format!("fit 1,000,000 x 14, layout {layout:?}"), fitting).beside(
            "the reference's spatial stage alone",
            reference.as_ref().map(|figures| figures.seconds),
            Target::Times(1.0),
        );
    }
    Ok(())
}

fn speeds(codec: &Codec, chunks: &[f64], tokens: &[Vec<u32>], fast: &Fast) -> Result<()> {
    let each = |count: usize, work: &dyn Fn()| median(7, || seconds(work)) / count as f64;
    let encode =
        || chunks.chunks(STEPS * fast.dimensions).for_each(|chunk| drop(codec.encode(chunk)));
    Figure::time("encode a chunk", each(tokens.len(), &encode))
        .charted(crate::chart::ENCODE)
        .beside("FAST", fast.encode, Target::Times(5.0))
        .beside("FAST, batched", fast.encode_batched, Target::Times(5.0));
    let decode = || tokens.iter().for_each(|tokens| drop(codec.decode(tokens, STEPS, None)));
    Figure::time("decode a chunk", each(tokens.len(), &decode))
        .charted(crate::chart::DECODE)
        .beside("FAST", fast.decode, Target::Times(5.0))
        .beside("FAST, batched", fast.decode_batched, Target::Times(5.0));

    let mut decoders = Vec::new();
    for tokens in tokens {
        let mut decoder = codec.decoder(STEPS, None)?;
        for &token in tokens {
            decoders.push(decoder.clone());
            decoder.push(token)?;
        }
    }
    let masks = || {
        decoders
            .iter()
            .for_each(|decoder| drop(std::hint::black_box(decoder.mask(Escapes::Forbidden))))
    };
    Figure::time("a mask", each(decoders.len(), &masks)).beside(
        "torch's softmax of 4,096",
        fast.softmax,
        Target::Times(1.0),
    );
    Ok(())
}
