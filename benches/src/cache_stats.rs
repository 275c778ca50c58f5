use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};
use cache_stats::PrefixStats;

use crate::measure::{Figure, Target, median, seconds};

const EVENTS: u32 = 10_000_000;

/// The time of one event, with `threads` recording at once.
fn per_event(threads: usize, record: impl Fn() + Sync) -> f64 {
    let start = Barrier::new(threads);
    let run = || {
        start.wait();
        (0..EVENTS).for_each(|_| record());
    };
    let all = || std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(run))));
    median(7, || seconds(all)) / f64::from(EVENTS)
}

pub(crate) fn run() -> Result<()> {
    let (stats, shared) = (PrefixStats::new(), AtomicU64::new(0));
    for (threads, target) in [(1, Target::None), (2, Target::Times(2.0))] {
        let ours = per_event(threads, || black_box(&stats).record_hit());
        let atomic = per_event(threads, || _ = black_box(&shared).fetch_add(1, Ordering::Relaxed));
        Figure::time(&format!("record a hit, {threads} at once"), ours)
            .charted((threads == 2).then_some(crate::chart::RECORD))
            .beside("one shared atomic", atomic, target);
    }
    ensure!(stats.snapshot().hits == shared.into_inner(), "events were lost");
    Figure::time("snapshot", median(101, || seconds(|| stats.snapshot())));
    Ok(())
}
