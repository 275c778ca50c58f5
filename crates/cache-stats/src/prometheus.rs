//! Export through `prometheus-client`.
//!
//! ```
//! use std::sync::Arc;
//! use cache_stats::prometheus::{client, register};
//!
//! let (stats, mut registry) = (Arc::new(cache_stats::BaseStats::new()), client::registry::Registry::default());
//! register(&mut registry, "page_cache", Arc::clone(&stats));
//! stats.record_hit();
//!
//! let mut text = String::new();
//! client::encoding::text::encode(&mut text, &registry)?;
//! assert!(text.contains("page_cache_hits_total 1\n"));
//! # Ok::<(), std::fmt::Error>(())
//! ```

use std::fmt;
use std::sync::Arc;

pub use prometheus_client as client;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

use crate::{Histogram, HitRateCurve, RecentHitRate};

/// Statistics that can be scraped.
pub trait Export: fmt::Debug + Send + Sync + 'static {
    /// Writes the present figures, as metrics whose names start with `name`.
    fn export(&self, name: &str, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result;
}

/// Has `registry` read `stats` at each scrape. `name` must be a valid start for a metric's name.
pub fn register(registry: &mut Registry, name: &str, stats: Arc<impl Export>) {
    #[derive(Debug)]
    struct Named<T>(String, Arc<T>);

    impl<T: Export> Collector for Named<T> {
        fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
            self.1.export(&self.0, &mut encoder)
        }
    }
    registry.register_collector(Box::new(Named(name.into(), stats)));
}

/// Writes one counter, for an [`Export`] of your own.
pub fn counter(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    value: u64,
) -> fmt::Result {
    encoder
        .encode_descriptor(name, help.trim(), None, MetricType::Counter)?
        .encode_counter::<NoLabelSet, _, u64>(&value, None)
}

/// Writes one gauge, for an [`Export`] of your own.
pub fn gauge(
    encoder: &mut DescriptorEncoder<'_>,
    name: &str,
    help: &str,
    value: f64,
) -> fmt::Result {
    encoder.encode_descriptor(name, help.trim(), None, MetricType::Gauge)?.encode_gauge(&value)
}

/// In seconds, in buckets that double from a microsecond to a minute.
impl Export for Histogram {
    fn export(&self, name: &str, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let snapshot = self.snapshot();
        let mut buckets: Vec<_> = (10..=36)
            .map(|power| ((1u64 << power) as f64 / 1e9, 0))
            .chain([(f64::INFINITY, 0)])
            .collect();
        for &(nanos, count) in &snapshot.buckets {
            let index = buckets.partition_point(|&(bound, _)| bound < nanos as f64 / 1e9);
            buckets[index].1 += count;
        }
        let mut metric = encoder.encode_descriptor(
            name,
            "Durations in seconds.",
            None,
            MetricType::Histogram,
        )?;
        metric.encode_histogram::<NoLabelSet>(
            snapshot.total().as_secs_f64(),
            snapshot.count(),
            &buckets,
            None,
        )
    }
}

impl Export for RecentHitRate {
    fn export(&self, name: &str, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        gauge(encoder, name, "The hit rate of the latest requests.", self.get())
    }
}

/// A gauge for each `capacity` that is a power of two, from 16 to 2^24.
impl Export for HitRateCurve {
    fn export(&self, name: &str, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
        let help = "The estimated hit rate of an LRU cache of each capacity.";
        let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
        (4..=24).map(|power| 1u64 << power).try_for_each(|capacity| {
            metric
                .encode_family(&[("capacity", capacity)])?
                .encode_gauge(&self.hit_rate_at(capacity))
        })
    }
}
