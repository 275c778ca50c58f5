use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cache_stats::HitRateCurve;
use kv_blocks::{Policy, Replay};
use rayon::prelude::*;
use serde_json::json;

use crate::{Report, chart, progress_bar, trace};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum PolicyName {
    Adaptive,
    Lru,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// JSON lines with `hash_ids`, an id for each block, and `input_length` in tokens
    trace: PathBuf,
    /// One capacity, or several with commas between
    #[arg(long, required = true, value_name = "N", value_delimiter = ',')]
    capacity_blocks: Vec<u64>,
    #[arg(long, default_value = "adaptive")]
    policy: PolicyName,
    /// Tokens in the trace's blocks; a request's partial last block does not count
    #[arg(long, default_value = "512", value_name = "N")]
    block_tokens: NonZero<usize>,
    /// Draw the hit rate by capacity, beside LRU's
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let Options { trace: path, capacity_blocks: capacities, .. } = options;
    let requests = trace::read(path, options.block_tokens.get())
        .with_context(|| path.display().to_string())?;
    let svg = options.svg.as_ref();
    ensure!(
        svg.and_then(|svg| svg.canonicalize().ok())
            .is_none_or(|svg| path.canonicalize().ok() != Some(svg)),
        "the chart would overwrite the trace"
    );

    let mut policies = vec![("adaptive", Policy::Adaptive), ("lru", Policy::Lru)];
    policies.retain(|(_, policy)| match options.policy {
        PolicyName::Adaptive => *policy == Policy::Adaptive || svg.is_some(),
        PolicyName::Lru => *policy == Policy::Lru,
    });
    let bar = progress_bar();
    bar.set_length((policies.len() * capacities.len() * requests.len().div_ceil(1000)) as u64);
    let point = |policy, capacity| {
        let mut replay = Replay::new(capacity, policy);
        for some in requests.chunks(1000) {
            some.iter().for_each(|blocks| _ = replay.request(blocks));
            bar.inc(1);
        }
        (capacity, replay.hit_rate())
    };
    let curve_of = |&(name, policy)| {
        (name, capacities.par_iter().map(|&capacity| point(policy, capacity)).collect())
    };
    let curves: Vec<(&str, Vec<_>)> = policies.iter().map(curve_of).collect();
    if let Some(svg) = svg {
        std::fs::write(svg, chart::draw(&curves)).with_context(|| svg.display().to_string())?;
    }

    let (estimate, (policy, curve)) = (HitRateCurve::new(), &curves[0]);
    requests.iter().for_each(|blocks| estimate.record_prefix(blocks.iter().copied()));
    let mut text = format!("{:>15}  hit rate  LRU, estimated", "capacity");
    let mut points = Vec::new();
    for &(capacity, hit_rate) in curve {
        let estimated = estimate.hit_rate_at(capacity);
        text += &format!("\n{capacity:>15}  {hit_rate:>8.4}  {estimated:>14.4}");
        points.push(json!({"capacity_blocks": capacity, "hit_rate": hit_rate, "estimated_lru_hit_rate": estimated}));
    }
    let mut json = if let [only] = &points[..] { only.clone() } else { json!({}) };
    json["policy"] = json!(policy);
    json["requests"] = json!(requests.len());
    json["curve"] = points.into();
    Ok(Report { text, json, is_failure: false })
}
