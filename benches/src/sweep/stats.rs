//! cache-stats, by the number of events.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cache_stats::prometheus::{client, register};
use cache_stats::{Histogram, HitRateCurve, RecentHitRate, SsdStats};

use super::Sweep;

pub(super) fn run(sweep: &mut Sweep<'_>) -> Result<()> {
    let events = 0..sweep.size(1, 200_000) as u64;
    let each = |record: &dyn Fn(u64)| events.clone().for_each(record);
    let (stats, histogram, recent) =
        (Arc::new(SsdStats::new()), Histogram::new(), RecentHitRate::default());
    sweep.time_plain("new", SsdStats::new)?;
    sweep.time_plain("record", || each(&|_| black_box(&stats).record_load()))?;
    sweep.time_plain("raise a gauge", || each(&|_| stats.num_files().add(1)))?;
    sweep.time_plain("snapshot, since, reset", || {
        (stats.snapshot().since(&Default::default()), stats.reset())
    })?;
    sweep.time_plain("Histogram::record", || {
        each(&|event| histogram.record(Duration::from_nanos(event)))
    })?;
    sweep.time_plain("its quantile", || histogram.snapshot().quantile(0.99))?;
    sweep.time_plain("RecentHitRate::record", || each(&|event| recent.record(event % 3, 2)))?;
    sweep.time_plain("its rate", || recent.get())?;
    let curve = Arc::new(HitRateCurve::new());
    sweep.time_plain("HitRateCurve::record", || {
        each(&|event| curve.record(event * event % (events.end / 3 + 1)))
    })?;
    sweep.time_plain("its hit_rate_at", || curve.hit_rate_at(5000))?;
    let mut registry = client::registry::Registry::default();
    register(&mut registry, "disk", stats);
    register(&mut registry, "curve", curve);
    sweep.time("a Prometheus scrape", || {
        client::encoding::text::encode(&mut String::new(), &registry)
    })
}
