use anyhow::Result;
use cache_stats::HitRateCurve;
use kv_blocks::{Policy, Replay, read_trace};

use crate::measure::seconds;
use crate::setup::Setup;

const BLOCK_SIZE: usize = 512;

pub(crate) fn run(setup: &Setup) -> Result<()> {
    let Some(shared) = &setup.shared else {
        println!("not run: the trace comes from --shared");
        return Ok(());
    };
    let text = std::fs::read_to_string(shared.join("data/traces/conversation.jsonl"))?;
    let requests = read_trace(text.as_bytes(), BLOCK_SIZE)?;
    let curve = HitRateCurve::new();
    for request in &requests {
        curve.record_prefix(Replay::prefix_ids(request));
    }

    println!("  blocks  adaptive     LRU   ratio  LRU estimated  us a request");
    for capacity in [100, 500, 1000, 2000, 5000, 10_000, 20_000, 35_000, 50_000, 80_000, 200_000] {
        let [(adaptive, time), (lru, _)] = [Policy::Adaptive, Policy::Lru].map(|policy| {
            let mut replay = Replay::new(capacity, policy);
            let time = seconds(|| requests.iter().for_each(|request| _ = replay.request(request)));
            (replay.hit_rate(), time)
        });
        let (estimate, micros) = (curve.hit_rate_at(capacity), 1e6 * time / requests.len() as f64);
        println!(
            "{capacity:>8}{adaptive:>10.4}{lru:>8.4}{:>7.2}x{estimate:>15.4}{micros:>14.0}",
            adaptive / lru
        );
    }
    Ok(())
}
