//! Recording from many threads, resets and rates.

use std::sync::{Arc, Barrier};
use std::thread;

use cache_stats::{BaseStats, PagedStats, PrefixStats, SsdSnapshot, SsdStats};

#[test]
fn no_event_is_lost_among_more_threads_than_slots() {
    let (stats, all_alive) = (BaseStats::new(), Barrier::new(150));
    for _generation in 0..3 {
        thread::scope(|scope| {
            for _ in 0..150 {
                scope.spawn(|| {
                    stats.record_miss();
                    all_alive.wait();
                    (0..5000).for_each(|_| stats.record_hit());
                });
            }
        });
    }
    let now = stats.snapshot();
    assert_eq!((now.hits, now.misses), (3 * 150 * 5000, 3 * 150));
}

#[test]
fn a_thread_can_record_while_it_exits() {
    struct EvictOnDrop(Arc<BaseStats>);
    impl Drop for EvictOnDrop {
        fn drop(&mut self) {
            self.0.record_eviction();
        }
    }
    thread_local!(static CACHE: std::cell::OnceCell<EvictOnDrop> = const { std::cell::OnceCell::new() });

    let stats = Arc::new(BaseStats::new());
    for records_earlier in [false, true] {
        let stats = Arc::clone(&stats);
        let run = move || {
            CACHE.with(|cache| drop(cache.set(EvictOnDrop(Arc::clone(&stats)))));
            if records_earlier {
                stats.record_hit();
            }
        };
        thread::spawn(run).join().unwrap();
    }
    assert_eq!(stats.evictions().get(), 2);
}

#[test]
fn snapshots_stay_in_range_while_others_record_and_reset() {
    let stats = BaseStats::new();
    thread::scope(|scope| {
        scope.spawn(|| (0..200_000).for_each(|_| stats.record_hit()));
        scope.spawn(|| (0..500).for_each(|_| stats.reset()));
        for _ in 0..500 {
            assert!(stats.snapshot().hits <= 200_000);
        }
    });
}

#[test]
fn reset_forgets_events_and_keeps_levels() {
    let ssd = SsdStats::new();
    ssd.hot_cache_hits().add(3);
    ssd.hot_cache_evictions().add(4);
    ssd.hot_cache_promotions().add(5);
    ssd.record_save_failed();
    ssd.reset();
    assert_eq!(ssd.snapshot(), SsdSnapshot::default());
    ssd.record_save_persisted();
    assert_eq!(ssd.snapshot().save_rate, 1.0);

    let prefix = PrefixStats::new();
    prefix.block_size().set(256);
    prefix.last_tokens_to_next_block().set(9);
    prefix.reset();
    let now = prefix.snapshot();
    assert_eq!((now.block_size, now.last_tokens_to_next_block), (256, 0));
}

#[test]
fn save_rate_is_persisted_over_finished() {
    let stats = SsdStats::new();
    (0..10).for_each(|_| stats.record_save());
    assert_eq!(stats.snapshot().save_rate, 0.0);
    stats.record_save_failed();
    (0..3).for_each(|_| stats.record_save_persisted());
    stats.record_error();
    let now = stats.snapshot();
    assert_eq!((now.save_rate, now.errors), (0.75, 2));
    let json = serde_json::to_string(&now).unwrap();
    assert_eq!(serde_json::from_str::<SsdSnapshot>(&json).unwrap(), now);
}

#[test]
fn gauges_stop_at_zero() {
    let stats = PagedStats::new();
    stats.total_blocks().set(8);
    stats.allocated_blocks().add(6);
    stats.allocated_blocks().sub(4);
    assert_eq!(stats.snapshot().utilization, 0.25);
    stats.allocated_blocks().sub(4);
    assert_eq!(stats.allocated_blocks().get(), 0);
}
