use cache_stats::{BaseStats, PagedStats, PrefixStats, SsdStats, VlmStats};
use kindling_tests::replay;
use serde_json::json;

#[derive(serde::Deserialize)]
struct Input {
    family: String,
    steps: Vec<(String, u64)>,
}

/// The snapshot after `steps`, each of which adds to one of the fields or calls one of the methods.
macro_rules! after {
    ($steps:expr, $Stats:ty, [$($field:ident)*], [$($method:ident)*]) => {{
        let stats = <$Stats>::new();
        for (name, amount) in $steps {
            match name.as_str() {
                "hits" => stats.hits().add(amount),
                "misses" => stats.misses().add(amount),
                "evictions" => stats.evictions().add(amount),
                "record_hit" => stats.record_hit(),
                "record_miss" => stats.record_miss(),
                "record_eviction" => stats.record_eviction(),
                "reset" => stats.reset(),
                $(stringify!($field) => stats.$field().add(amount),)*
                $(stringify!($method) => stats.$method(),)*
                _ => panic!("we have no `{name}`"),
            }
        }
        json!(stats.snapshot())
    }};
}

#[test]
fn snapshots() {
    replay("cache_stats", 0.0, |Input { family, steps }| match family.as_str() {
        "Base" => after!(steps, BaseStats, [], []),
        "Prefix" => after!(steps, PrefixStats, [
            tokens_saved partial_block_skips partial_tokens_skipped block_size
            last_partial_tokens_skipped last_tokens_to_next_block tokens_matched_total
            tokens_requested_total
        ], []),
        "Paged" => after!(steps, PagedStats, [
            total_blocks allocated_blocks free_blocks shared_blocks total_tokens_cached cow_copies
        ], []),
        "VLM" => after!(steps, VlmStats, [tokens_saved image_cache_hits], [record_image_hit]),
        _ => after!(steps, SsdStats, [
            saves saves_persisted loads errors ssd_write_drops ssd_inline_write_fallbacks
            evict_unlink_failures total_size_bytes max_size_bytes configured_max_size_bytes
            num_files hot_cache_entries hot_cache_size_bytes hot_cache_max_bytes hot_cache_hits
            hot_cache_evictions hot_cache_promotions
        ], [record_save record_load record_error]),
    });
}
