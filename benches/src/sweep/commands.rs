//! Each command as a whole process, on the inputs of its crate's operations.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use kindling_cli::npy;
use kv_blocks::{Store, eng};
use token_count::TokenCounter;

use super::actions::{self, BINS, DIMENSIONS};
use super::text::{self, CHAT_MODEL};
use super::{Part, Sweep, attention, kv};
use crate::setup::identity_of;

pub(super) const ALL: [(&str, Part); 4] = [
    ("kv-blocks command", kv_blocks),
    ("setbpe command", setbpe),
    ("sparse-delta command", sparse_delta),
    ("token-count command", token_count),
];

fn each(sweep: &mut Sweep<'_>, lines: &[&str]) -> Result<()> {
    lines.iter().try_for_each(|line| sweep.command(line, |_| {}))
}

fn write_npy<T: npyz::AutoSerialize + bytemuck::Pod>(
    path: &Path,
    shape: &[usize],
    values: &[T],
) -> Result<()> {
    let mut file = File::create(path)?;
    npy::write_header::<T>(&mut file, shape)?;
    Ok(file.write_all(bytemuck::cast_slice(values))?)
}

fn kv_blocks(sweep: &mut Sweep<'_>) -> Result<()> {
    let kv = kv::model_output(sweep.size(256, 2560), &sweep.device)?;
    Store::open(sweep.path("store"))?.insert(&identity_of(&kv)?, &vec![1; kv.tokens()], &kv)?;
    eng::save(sweep.path("one.eng"), &kv, &eng::Metadata::new("model"))?;
    fs::write(sweep.path("trace"), kv::trace(sweep.size(1, 10_000)))?;
    each(
        sweep,
        &[
            "kv-blocks inspect store",
            "kv-blocks verify store",
            "kv-blocks verify one.eng",
            "kv-blocks gc store",
            "kv-blocks export one.eng -o out",
            "kv-blocks replay trace --capacity-blocks 100,1000 --svg out",
        ],
    )
}

fn setbpe(sweep: &mut Sweep<'_>) -> Result<()> {
    let (rows, steps) = (sweep.size(10, 100_000), sweep.size(50, 20_000));
    let actions = actions::recording(steps);
    write_npy(&sweep.path("cells.npy"), &[rows, DIMENSIONS], &actions::cells(rows))?;
    write_npy(&sweep.path("a.npy"), &[steps / 50, 50, DIMENSIONS], &actions)?;
    let line = |(step, action): (usize, &[f64])| {
        format!("{},{action:.5?}\n", step / 50).replace(['[', ']'], "")
    };
    let names: String = (0..DIMENSIONS).map(|joint| format!(",joint{joint}")).collect();
    let lines: String = actions.chunks(DIMENSIONS).enumerate().map(line).collect();
    fs::write(sweep.path("a.csv"), format!("episode{names}\n{lines}"))?;
    let bins = vec![BINS.to_string(); DIMENSIONS].join(",");
    each(
        sweep,
        &[
            &format!("setbpe train cells.npy --vocab-size 3000 -o out --bins {bins}"),
            "setbpe fit a.npy --tolerance 0.01 --vocab-size 2048 -o codec",
            "setbpe encode codec a.csv -o tokens",
            "setbpe encode codec a.npy -o tokens",
            "setbpe decode codec tokens -o out",
            "setbpe eval codec a.npy --svg out",
        ],
    )
}

fn sparse_delta(sweep: &mut Sweep<'_>) -> Result<()> {
    let cells = sweep.size(2, 10);
    attention::write_cache(&sweep.path("a.h5"), cells)?;
    let pairs: String =
        (0..2 * cells).map(|pair| format!("c{},c{}\n", pair / 2, (pair + 1) % cells)).collect();
    fs::write(sweep.path("p.csv"), format!("source,target\n{pairs}"))?;
    sweep.command("sparse-delta repack a.h5 -o b.h5", |folder| {
        _ = fs::remove_file(folder.join("b.h5"))
    })?;
    each(
        sweep,
        &[
            "sparse-delta inspect a.h5",
            "sparse-delta stats a.h5 -o s",
            "sparse-delta lookup a.h5 --raw --pairs p.csv -o out",
            "sparse-delta lookup a.h5 --stats s --pairs p.csv -o out",
            "sparse-delta bench a.h5",
        ],
    )
}

fn token_count(sweep: &mut Sweep<'_>) -> Result<()> {
    let text = text::text(sweep)?;
    fs::create_dir(sweep.path("folder"))?;
    for (number, piece) in crate::setup::pieces(&text, 4000).enumerate() {
        fs::write(sweep.path(&format!("folder/{number}")), piece)?;
    }
    fs::write(
        sweep.path("ids"),
        format!("{:?}", TokenCounter::shared(CHAT_MODEL)?.encode(&text)?),
    )?;
    fs::write(sweep.path("chat"), serde_json::to_string(&text::chat(&text).messages)?)?;
    fs::write(sweep.path("text"), text)?;
    ["count text", "count folder", "encode text", "decode ids", "chat chat", "kv --gib 9"]
        .into_iter()
        .try_for_each(|job| sweep.command(&format!("token-count {job} -m {CHAT_MODEL}"), |_| {}))
}
