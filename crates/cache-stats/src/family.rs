//! The one definition of what a family of statistics is.

/// `part / whole`, and 0 of nothing.
pub(crate) fn rate(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

pub(crate) fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// Declares a recorder and its snapshot, both with hits, misses and evictions.
///
/// A reset zeroes `counters` and `latest`, and keeps `gauges`. `added` counters are ours, not
/// oMLX's. `rates` are expressions over the family's own fields.
macro_rules! family {
    (
        $(#[$doc:meta])* $Stats:ident => $Snapshot:ident;
        counters { $($counters:tt)* }
        $($rest:tt)*
    ) => {
        family! {
            @all $(#[$doc])* $Stats => $Snapshot;
            counters {
                /// Queries that the cache answered.
                hits,
                /// Queries that it could not answer.
                misses,
                /// Entries dropped to make room.
                evictions,
                $($counters)*
            }
            $($rest)*
        }
    };
    (
        @all $(#[$doc:meta])* $Stats:ident => $Snapshot:ident;
        counters { $($(#[doc = $counter_doc:literal])* $counter:ident,)* }
        $(added { $($(#[doc = $added_doc:literal])* $added:ident,)* })?
        $(latest { $($(#[doc = $latest_doc:literal])* $latest:ident,)* })?
        $(gauges { $($(#[doc = $gauge_doc:literal])* $gauge:ident,)* })?
        $(rates { $($(#[doc = $rate_doc:literal])* $rate:ident = $formula:expr,)* })?
    ) => {
        $(#[$doc])*
        #[derive(Default)]
        pub struct $Stats {
            counters: $crate::counters::Counters,
            $($($latest: $crate::Gauge,)*)?
            $($($gauge: $crate::Gauge,)*)?
        }

        #[doc = concat!("The figures of a [`", stringify!($Stats), "`] at one time.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub struct $Snapshot {
            $($(#[doc = $counter_doc])* pub $counter: u64,)*
            $($(
                $(#[doc = $added_doc])*
                #[serde(default, skip_serializing_if = "crate::family::is_zero")]
                pub $added: u64,
            )*)?
            $($($(#[doc = $latest_doc])* pub $latest: u64,)*)?
            $($($(#[doc = $gauge_doc])* pub $gauge: u64,)*)?
            /// Hits and misses together.
            pub total_queries: u64,
            /// Hits over queries, or 0 before the first.
            pub hit_rate: f64,
            $($($(#[doc = $rate_doc])* pub $rate: f64,)*)?
        }

        const _: () = {
            #[allow(non_camel_case_types)]
            enum Index { $($counter,)* $($($added,)*)? End }
            assert!(Index::End as usize <= $crate::counters::CAPACITY);

            impl $Stats {
                /// Statistics with every figure at zero.
                pub fn new() -> Self {
                    Self::default()
                }

                /// Counts a hit.
                #[inline]
                pub fn record_hit(&self) {
                    self.hits().add(1);
                }

                /// Counts a miss.
                #[inline]
                pub fn record_miss(&self) {
                    self.misses().add(1);
                }

                /// Counts an eviction.
                #[inline]
                pub fn record_eviction(&self) {
                    self.evictions().add(1);
                }

                /// Reads every figure. Events recorded meanwhile may be in it, or in the next.
                pub fn snapshot(&self) -> $Snapshot {
                    let totals = self.counters.since_reset();
                    $Snapshot {
                        $($counter: totals[Index::$counter as usize],)*
                        $($($added: totals[Index::$added as usize],)*)?
                        $($($latest: self.$latest.get(),)*)?
                        $($($gauge: self.$gauge.get(),)*)?
                        ..Default::default()
                    }
                    .with_rates()
                }

                /// Forgets all events. Sizes and capacities stay.
                pub fn reset(&self) {
                    self.counters.reset();
                    $($(self.$latest.set(0);)*)?
                }

                $(
                    $(#[doc = $counter_doc])*
                    #[inline]
                    pub fn $counter(&self) -> $crate::Counter<'_> {
                        self.counters.counter(Index::$counter as usize)
                    }
                )*
                $($(
                    fn $added(&self) -> $crate::Counter<'_> {
                        self.counters.counter(Index::$added as usize)
                    }
                )*)?
                $($(
                    $(#[doc = $latest_doc])*
                    #[inline]
                    pub fn $latest(&self) -> &$crate::Gauge {
                        &self.$latest
                    }
                )*)?
                $($(
                    $(#[doc = $gauge_doc])*
                    #[inline]
                    pub fn $gauge(&self) -> &$crate::Gauge {
                        &self.$gauge
                    }
                )*)?
            }
        };

        impl $Snapshot {
            /// What happened after `earlier`: counters and rates for that time alone, and gauges as
            /// they are in `self`. If a counter has fallen, as after a reset, that is all of `self`.
            #[must_use]
            pub fn since(&self, earlier: &Self) -> Self {
                let difference = || Some(Self {
                    $($counter: self.$counter.checked_sub(earlier.$counter)?,)*
                    $($($added: self.$added.checked_sub(earlier.$added)?,)*)?
                    ..*self
                });
                difference().map_or(*self, Self::with_rates)
            }

            #[allow(unused_variables, reason = "a rate reads only some fields")]
            fn with_rates(mut self) -> Self {
                let Self { $($counter,)* $($($added,)*)? $($($gauge,)*)? .. } = self;
                self.total_queries = self.hits.saturating_add(self.misses);
                self.hit_rate = $crate::family::rate(self.hits, self.total_queries);
                $($(self.$rate = $formula;)*)?
                self
            }
        }

        /// A metric for each field, as `<name>_<field>`.
        #[cfg(feature = "prometheus")]
        impl $crate::prometheus::Export for $Stats {
            fn export(
                &self,
                name: &str,
                encoder: &mut prometheus_client::encoding::DescriptorEncoder<'_>,
            ) -> std::fmt::Result {
                use $crate::prometheus::{counter, gauge};
                let now = self.snapshot();
                // The exporter adds `_total` to counters.
                let named = |field: &str| format!("{name}_{}", field.trim_end_matches("_total"));
                $(counter(encoder, &named(stringify!($counter)), concat!($($counter_doc),*), now.$counter)?;)*
                $($(counter(encoder, &named(stringify!($added)), concat!($($added_doc),*), now.$added)?;)*)?
                $($(gauge(encoder, &named(stringify!($latest)), concat!($($latest_doc),*), now.$latest as f64)?;)*)?
                $($(gauge(encoder, &named(stringify!($gauge)), concat!($($gauge_doc),*), now.$gauge as f64)?;)*)?
                $($(gauge(encoder, &named(stringify!($rate)), concat!($($rate_doc),*), now.$rate)?;)*)?
                gauge(encoder, &named("hit_rate"), "Hits over queries.", now.hit_rate)
            }
        }

        impl std::fmt::Debug for $Stats {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.snapshot().fmt(f)
            }
        }
    };
}

pub(crate) use family;
