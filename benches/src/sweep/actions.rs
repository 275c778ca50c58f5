//! setbpe, by steps of 12 dimensions.

use anyhow::Result;
use rand_mt::Mt;
use setbpe::{
    Bins, Codec, Dimension, Episode, Escapes, Kind, Layout, Records, Vocabulary, forbidden_next,
};

use super::Sweep;

pub(super) const DIMENSIONS: usize = 12;
pub(super) const BINS: u32 = 25;
const HORIZON: usize = 50;
const JOINTS: [Dimension; DIMENSIONS] =
    [Dimension { kind: Kind::Absolute, tolerance: 0.01 }; DIMENSIONS];

/// Joints that reach for one goal after another, from -1 to 1, with a sensor's noise.
pub(super) fn recording(steps: usize) -> Vec<f64> {
    let (mut random, mut joints) = (Mt::new(5), [[0.0; 3]; DIMENSIONS]);
    let mut uniform = || 2.0 * f64::from(random.next_u32()) / f64::from(u32::MAX) - 1.0;
    let value = |at: usize| {
        let [goal, intent, position] = &mut joints[at % DIMENSIONS];
        if uniform() > 0.97 {
            *goal = 0.99 * uniform();
        }
        *intent += 0.08 * (*goal - *intent);
        *position += 0.1 * (*intent - *position);
        *position + 0.002 * uniform()
    };
    (0..steps * DIMENSIONS).map(value).collect()
}

pub(super) fn cells(rows: usize) -> Vec<i32> {
    recording(rows)
        .into_iter()
        .map(|value| ((value + 1.0) / 2.0 * f64::from(BINS)) as i32)
        .collect()
}

fn chunks(actions: &[f64]) -> Vec<Episode<'_>> {
    Episode::from(actions).chunks(DIMENSIONS, HORIZON, HORIZON).collect()
}

pub(super) fn merges(sweep: &mut Sweep<'_>) -> Result<()> {
    let (bins, cells) = (Bins::new([BINS; DIMENSIONS])?, cells(sweep.size(10, 100_000)));
    let records = Records::aggregate(&bins, &cells)?;
    let (vocabulary, _) = setbpe::train(&records, 3000)?;
    let (encoded, json) = (vocabulary.encode_rows(&cells)?, serde_json::to_string(&vocabulary)?);
    sweep.time("Records::aggregate", || Records::aggregate(&bins, &cells))?;
    sweep.time("train", || setbpe::train(&records, 3000))?;
    sweep.time("encode_rows", || vocabulary.encode_rows(&cells))?;
    sweep.time("encode, row by row", || {
        cells.chunks(DIMENSIONS).try_for_each(|row| vocabulary.encode(row).map(drop))
    })?;
    sweep.time("decode, row by row", || {
        encoded.rows().try_for_each(|tokens| vocabulary.decode(tokens).map(drop))
    })?;
    sweep.time("to JSON", || serde_json::to_string(&vocabulary))?;
    sweep.time("from JSON", || serde_json::from_str::<Vocabulary>(&json))
}

pub(super) fn codec(sweep: &mut Sweep<'_>) -> Result<()> {
    let (steps, usual) = (sweep.size(HORIZON, 20_000), recording(3000));
    let actions = recording(steps);
    let episodes = chunks(&actions);
    sweep.time("fit", || Codec::fit(&episodes, &JOINTS, 2048))?;
    for layout in [Layout::Runs, Layout::Sets] {
        let codec = Codec::fit_with(&chunks(&usual), &JOINTS, 2048, layout, |_| {})?;
        let (tokens, json) = (codec.encode(&actions)?, serde_json::to_string(&codec)?);
        let named = |name| format!("{name}, {layout:?}");
        sweep.time(&named("encode, one episode"), || codec.encode(&actions))?;
        sweep.time(&named("encode_each, of chunks"), || {
            codec.encode_each(&episodes).collect::<Result<Vec<_>, _>>()
        })?;
        sweep.time(&named("decode"), || codec.decode(&tokens, steps, None))?;
        sweep.time(&named("a mask and a push for each token"), || {
            let mut decoder = codec.decoder(steps, None)?;
            tokens.iter().try_for_each(|&token| {
                std::hint::black_box(decoder.mask(Escapes::Allowed));
                decoder.push(token).map(drop)
            })
        })?;
        sweep.time(&named("to JSON"), || serde_json::to_string(&codec))?;
        sweep.time(&named("from JSON"), || serde_json::from_str::<Codec>(&json))?;
    }
    Ok(())
}

pub(super) fn tensors(sweep: &mut Sweep<'_>) -> Result<()> {
    let (rows, device) = (sweep.size(1, 64), sweep.device.clone());
    let codec = Codec::fit_with(&chunks(&recording(3000)), &JOINTS, 2048, Layout::Runs, |_| {})?;
    let (actions, decoders) =
        (recording(rows * HORIZON), vec![codec.decoder(HORIZON, None)?; rows]);
    sweep.time("training_batch", || codec.training_batch(&chunks(&actions), &device))?;
    sweep.time("forbidden_next", || forbidden_next(&decoders, Escapes::Forbidden, &device))
}
