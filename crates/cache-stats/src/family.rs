//! The one definition of what a family of statistics is.

/// `part / whole`, and 0 of nothing.
pub(crate) fn rate(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Declares a recorder and its snapshot, both with hits, misses and evictions.
///
/// A reset zeroes `counters` and `latest`, and keeps `gauges`. `private` counters only feed `rates`,
/// which are expressions over the family's own fields.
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
        counters { $($(#[$counter_doc:meta])* $counter:ident,)* }
        $(private { $($private:ident,)* })?
        $(latest { $($(#[$latest_doc:meta])* $latest:ident,)* })?
        $(gauges { $($(#[$gauge_doc:meta])* $gauge:ident,)* })?
        $(rates { $($(#[$rate_doc:meta])* $rate:ident = $formula:expr,)* })?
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
            $($(#[$counter_doc])* pub $counter: u64,)*
            $($($(#[$latest_doc])* pub $latest: u64,)*)?
            $($($(#[$gauge_doc])* pub $gauge: u64,)*)?
            /// Hits and misses together.
            pub total_queries: u64,
            /// Hits over queries, or 0 before the first.
            pub hit_rate: f64,
            $($($(#[$rate_doc])* pub $rate: f64,)*)?
        }

        const _: () = {
            #[allow(non_camel_case_types)]
            enum Index { $($counter,)* $($($private,)*)? End }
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
                    $(let $counter = totals[Index::$counter as usize];)*
                    $($(let $private = totals[Index::$private as usize];)*)?
                    $($(let $latest = self.$latest.get();)*)?
                    $($(let $gauge = self.$gauge.get();)*)?
                    let hits = totals[Index::hits as usize];
                    let total_queries = hits.saturating_add(totals[Index::misses as usize]);
                    $Snapshot {
                        $($counter,)*
                        $($($latest,)*)?
                        $($($gauge,)*)?
                        total_queries,
                        hit_rate: $crate::family::rate(hits, total_queries),
                        $($($rate: $formula,)*)?
                    }
                }

                /// Forgets all events. Sizes and capacities stay.
                pub fn reset(&self) {
                    self.counters.reset();
                    $($(self.$latest.set(0);)*)?
                }

                $(
                    $(#[$counter_doc])*
                    #[inline]
                    pub fn $counter(&self) -> $crate::Counter<'_> {
                        self.counters.counter(Index::$counter as usize)
                    }
                )*
                $($(
                    fn $private(&self) -> $crate::Counter<'_> {
                        self.counters.counter(Index::$private as usize)
                    }
                )*)?
                $($(
                    $(#[$latest_doc])*
                    #[inline]
                    pub fn $latest(&self) -> &$crate::Gauge {
                        &self.$latest
                    }
                )*)?
                $($(
                    $(#[$gauge_doc])*
                    #[inline]
                    pub fn $gauge(&self) -> &$crate::Gauge {
                        &self.$gauge
                    }
                )*)?
            }
        };

        impl std::fmt::Debug for $Stats {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.snapshot().fmt(f)
            }
        }
    };
}

pub(crate) use family;
