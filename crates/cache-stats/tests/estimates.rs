//! Histograms, windows, differences and the hit-rate curve, beside plain models.

use std::sync::Arc;
use std::time::Duration;

use cache_stats::prometheus::client::encoding::text::encode;
use cache_stats::prometheus::client::registry::Registry;
use cache_stats::prometheus::register;
use cache_stats::{Histogram, HitRateCurve, PrefixStats, RecentHitRate, SsdStats};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

#[test]
fn quantiles_are_at_most_an_eighth_high() {
    let nanos = (any::<u64>(), 8..64u32).prop_map(|(bits, shift)| bits >> shift);
    let check = |(before, mut after, share): (Vec<u64>, Vec<u64>, f64)| {
        let histogram = Histogram::new();
        before.iter().for_each(|&nanos| histogram.record(Duration::from_nanos(nanos)));
        let earlier = histogram.snapshot();
        after.iter().for_each(|&nanos| histogram.record(Duration::from_nanos(nanos)));
        let since = histogram.snapshot().since(&earlier);

        after.sort_unstable();
        let exact =
            Duration::from_nanos(after[((share * after.len() as f64).ceil() as usize).max(1) - 1]);
        prop_assert!((exact..=exact + exact / 8).contains(&since.quantile(share).unwrap()));
        prop_assert_eq!(
            (since.count(), since.total()),
            (after.len() as u64, Duration::from_nanos(after.iter().sum()))
        );
        Ok(())
    };
    TestRunner::deterministic()
        .run(&(vec(nanos.clone(), 0..20), vec(nanos, 1..50), 0.0..=1.0), check)
        .unwrap();
    assert_eq!(Histogram::new().snapshot().quantile(0.5), None);
}

#[test]
fn the_window_forgets() {
    let recent = RecentHitRate::new(2);
    let rates = [(0, 6), (2, 2), (1, 2)].map(|(hits, queries)| {
        recent.record(hits, queries);
        recent.get()
    });
    assert_eq!(rates, [0.0, 0.25, 0.75]);
}

#[test]
fn differences_have_their_own_rates() {
    let stats = SsdStats::new();
    stats.misses().add(90);
    stats.record_save_failed();
    let earlier = stats.snapshot();
    stats.hits().add(3);
    stats.record_miss();
    stats.record_save_persisted();
    stats.num_files().set(7);
    let since = stats.snapshot().since(&earlier);
    assert_eq!(
        (since.total_queries, since.hit_rate, since.save_rate, since.num_files),
        (4, 0.75, 1.0, 7)
    );

    stats.reset();
    stats.record_miss();
    assert_eq!(stats.snapshot().since(&earlier), stats.snapshot());
}

#[test]
fn a_small_curve_is_that_of_an_lru_list() {
    let check = |(prompts, capacity): (Vec<(u64, u64)>, usize)| {
        let (curve, mut cached, mut hits, mut queries) = (HitRateCurve::new(), Vec::new(), 0, 0);
        for (prompt, len) in prompts {
            let keys: Vec<_> = (0..len).map(|depth| prompt * 100 + depth).collect();
            hits += keys.iter().take_while(|key| cached.contains(*key)).count();
            queries += keys.len();
            cached.retain(|key| !keys.contains(key));
            cached.splice(0..0, keys.iter().copied());
            cached.truncate(capacity);
            curve.record_prefix(keys);
        }
        prop_assert!(
            (curve.hit_rate_at(capacity as u64) - hits as f64 / queries as f64).abs() < 1e-12
        );
        Ok(())
    };
    let mut runner = TestRunner::deterministic();
    runner.run(&(vec((0..12u64, 1..14u64), 1..700), 0..128usize), check).unwrap();
}

#[test]
fn a_sampled_curve_finds_both_working_sets() {
    // Half of the queries loop over 1,000 keys, and half over 100,000.
    let curve = HitRateCurve::new();
    (0..400_000).for_each(|step| curve.record_prefix([step % 1000, 1000 + step % 100_000]));
    for (capacity, exact) in [(1000, 0.0), (3000, 0.499), (90_000, 0.499), (110_000, 0.874)] {
        assert!(
            (curve.hit_rate_at(capacity) - exact).abs() < 0.04,
            "{} at {capacity}",
            curve.hit_rate_at(capacity)
        );
    }
}

#[test]
fn prometheus_gets_counters_gauges_and_buckets() {
    let (stats, times, curve) =
        (Arc::new(PrefixStats::new()), Arc::new(Histogram::new()), Arc::new(HitRateCurve::new()));
    let mut registry = Registry::default();
    register(&mut registry, "prefix", Arc::clone(&stats));
    register(&mut registry, "lookup_seconds", Arc::clone(&times));
    register(&mut registry, "lru_hit_rate", Arc::clone(&curve));
    stats.tokens_matched_total().add(5);
    stats.block_size().set(256);
    [Duration::from_nanos(1500), Duration::from_secs(600)]
        .into_iter()
        .for_each(|time| times.record(time));
    [1, 1].into_iter().for_each(|key| curve.record(key));

    let mut text = String::new();
    encode(&mut text, &registry).unwrap();
    for line in [
        "# HELP prefix_tokens_matched Tokens found in the cache.",
        "prefix_tokens_matched_total 5",
        "prefix_block_size 256.0",
        "lookup_seconds_bucket{le=\"0.000002048\"} 1",
        "lookup_seconds_bucket{le=\"+Inf\"} 2",
        "lru_hit_rate{capacity=\"16\"} 0.5",
    ] {
        assert!(text.lines().any(|found| found == line), "no {line} in\n{text}");
    }
}
