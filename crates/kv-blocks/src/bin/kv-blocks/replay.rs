use std::fs::File;
use std::io::BufReader;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cache_stats::HitRateCurve;
use kindling_cli::{Output, Report, progress_bar};
use kv_blocks::{Policy, Replay, read_trace};
use rayon::prelude::*;
use serde_json::json;

use crate::chart;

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
    block_size: NonZero<usize>,
    /// Draw the hit rate by capacity, beside LRU's
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<Report> {
    let Options { trace: path, capacity_blocks: capacities, .. } = options;
    let svg = options.svg.as_ref().map(|svg| Output::new(svg, [path])).transpose()?;
    let read = || {
        let requests = read_trace(BufReader::new(File::open(path)?), options.block_size.get())?;
        ensure!(
            requests.iter().any(|blocks| !blocks.is_empty()),
            "it has no request of a full block"
        );
        Ok(requests)
    };
    let requests = read().with_context(|| path.display().to_string())?;
    let mut policies = vec![("adaptive", Policy::Adaptive), ("lru", Policy::Lru)];
    policies.retain(|(_, policy)| match options.policy {
        PolicyName::Adaptive => *policy == Policy::Adaptive || svg.is_some(),
        PolicyName::Lru => *policy == Policy::Lru,
    });
    let bar = progress_bar("requests", policies.len() * capacities.len() * requests.len());
    let point = |policy, capacity| {
        let mut replay = Replay::new(capacity, policy);
        for some in requests.chunks(1000) {
            some.iter().for_each(|blocks| _ = replay.request(blocks));
            bar.inc(some.len() as u64);
        }
        (capacity, replay.hit_rate())
    };
    let curve_of = |&(name, policy)| {
        (name, capacities.par_iter().map(|&capacity| point(policy, capacity)).collect())
    };
    let curves: Vec<(&str, Vec<_>)> = policies.iter().map(curve_of).collect();
    if let Some(svg) = svg {
        svg.write(|file| Ok(file.write_all(chart::draw(&curves)?.as_bytes())?))?;
    }

    let (estimate, (policy, curve)) = (HitRateCurve::new(), &curves[0]);
    for blocks in &requests {
        estimate.record_prefix(Replay::prefix_ids(blocks));
    }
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
    Report::new(text, json)
}
