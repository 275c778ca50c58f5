use anyhow::Result;
use burn::tensor::{DType, Device, Tensor};
use kindling_tensor::Buffer;
use kv_blocks::{BlockPool, Kv};
use rayon::prelude::*;

use crate::measure::{Figure, Target, median, medians, seconds};
use crate::setup::Setup;

const FILLS: [usize; 6] = [0, 1, 8, 64, 128, 255];

#[derive(serde::Deserialize)]
struct Reference {
    segment: f64,
    assemble: f64,
    extend: [f64; FILLS.len()],
}

pub(crate) fn kv(tokens: usize) -> Kv {
    let side = || Tensor::ones([32, 8, tokens, 128], (&Device::flex(), DType::F16));
    Kv { keys: side(), values: side() }
}

/// The time of `work`, and of a copy of the same 512 MiB between touched huge pages: on rayon's
/// threads, in large or in small parts, whichever is faster.
fn beside_a_warm_copy(mut work: impl FnMut() -> f64) -> Result<(f64, f64)> {
    let (mut from, mut to) = (Buffer::new(512 << 20)?, Buffer::new(512 << 20)?);
    from.fill(1);
    let mut copy = |part| {
        seconds(|| {
            to.par_chunks_mut(part)
                .zip(from.par_chunks(part))
                .for_each(|(to, from)| to.copy_from_slice(from))
        })
    };
    let one_part_a_thread = from.len().div_ceil(rayon::current_num_threads());
    let [work, small, large] = medians(9, || [work(), copy(1 << 20), copy(one_part_a_thread)]);
    Ok((work, small.min(large)))
}

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let fills = FILLS.map(|fill| fill.to_string()).join(",");
    let reference: Option<Reference> = setup.reference("kv-blocks", &[&fills])?;
    let reference = reference.as_ref();
    let near_a_copy = Target::Times(1.0 / 1.3);

    println!("32 x 8 x 4,096 x 128 in f16, {} threads", rayon::current_num_threads());
    let (mut pool, whole) = (BlockPool::new("model"), kv(4096));
    Figure::time("segment, into fresh memory", seconds(|| pool.segment(&whole).map(drop)));
    let (segment, warm_copy) = beside_a_warm_copy(|| seconds(|| pool.segment(&whole).map(drop)))?;
    Figure::time("segment", segment)
        .beside("reference", reference.map(|times| times.segment), Target::Times(3.0))
        .beside("warm copy", warm_copy, near_a_copy);

    let (assemble, warm_copy) = beside_a_warm_copy(|| seconds(|| pool.assemble()))?;
    reference.inspect(|times| crate::chart::ASSEMBLE.note(times.assemble / assemble));
    Figure::time("assemble", assemble)
        .beside("reference", reference.map(|times| times.assemble), Target::Times(3.0))
        .beside("warm copy", warm_copy, near_a_copy);
    let write_a_token =
        |kv: Kv| kv.keys.slice_assign([0..32, 0..8, 0..1, 0..128], self::kv(1).keys);
    Figure::time(
        "assemble, then write into the result",
        median(7, || seconds(|| pool.assemble().map(write_a_token))),
    );

    let of_a_larger_cache =
        Kv { keys: whole.keys.narrow(2, 9, 1), values: whole.values.narrow(2, 9, 1) };
    for (index, fill) in FILLS.into_iter().enumerate() {
        pool.segment(&kv(256 + fill))?;
        let extend = |token: &Kv| {
            median(101, || {
                let mut pool = pool.clone();
                seconds(|| pool.extend(token).map(drop))
            })
        };
        let reference = reference.map(|times| times.extend[index]);
        Figure::time(&format!("extend by a token, at fill {fill}"), extend(&kv(1))).beside(
            "reference",
            reference,
            Target::Times(15.0),
        );
        if fill == 128 {
            Figure::time(
                "extend by a token that is a view, at fill 128",
                extend(&of_a_larger_cache),
            );
        }
    }

    pool.clear();
    let tokens: Vec<_> = (0..4096).map(|_| kv(1)).collect();
    Figure::time(
        "4,096 extends by a token",
        seconds(|| tokens.iter().try_for_each(|token| pool.extend(token).map(drop))),
    );
    let (assemble, warm_copy) = beside_a_warm_copy(|| seconds(|| pool.assemble()))?;
    Figure::time("assemble those", assemble).beside("warm copy", warm_copy, Target::None);
    Ok(())
}
