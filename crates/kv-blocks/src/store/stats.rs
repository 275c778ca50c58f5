use cache_stats::{
    Gauge, Histogram, HistogramSnapshot, HitRateCurve, PagedSnapshot, PagedStats, PrefixSnapshot,
    PrefixStats, RecentHitRate, SsdSnapshot, SsdStats, VlmSnapshot, VlmStats,
};

use crate::Prompt;
use crate::key::Link;

/// What a [`Store`](crate::Store) has done, live.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct StoreStats {
    /// Lookups, and their tokens.
    pub prefix: PrefixStats,
    /// Blocks matched, and those in RAM.
    pub paged: PagedStats,
    /// The disk tier, with RAM as its hot cache.
    pub ssd: SsdStats,
    /// The shared tier: loads, misses, errors, saves and drops.
    pub shared: SsdStats,
    /// Lookups, and those with media.
    pub vlm: VlmStats,
    /// Tokens found over tokens asked for, in the last 1,000 lookups.
    pub recent: RecentHitRate,
    /// The share of blocks that LRU would have hit, at any capacity in blocks.
    pub curve: HitRateCurve,
    /// Finding a prefix, and reading from disk what is not in RAM.
    pub time_to_lookup: Histogram,
    /// Making tensors of it.
    pub time_to_retrieve: Histogram,
    /// Taking KV in; writing it comes later.
    pub time_to_store: Histogram,
    /// Full blocks that sequences and lookups hold now.
    pub blocks_in_use: Gauge,
    /// Blocks that were given with NaN or infinity, and so ended what was cached of their prompts.
    pub non_finite_blocks: Gauge,
}

/// The figures of a [`StoreStats`] at one time, less its curve.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are those of `StoreStats`")]
pub struct StoreSnapshot {
    pub prefix: PrefixSnapshot,
    pub paged: PagedSnapshot,
    pub ssd: SsdSnapshot,
    pub shared: SsdSnapshot,
    pub vlm: VlmSnapshot,
    pub recent_hit_rate: f64,
    pub time_to_lookup: HistogramSnapshot,
    pub time_to_retrieve: HistogramSnapshot,
    pub time_to_store: HistogramSnapshot,
    #[serde(default)]
    pub blocks_in_use: u64,
    #[serde(default)]
    pub non_finite_blocks: u64,
}

impl StoreStats {
    /// Reads every figure.
    pub fn snapshot(&self) -> StoreSnapshot {
        StoreSnapshot {
            prefix: self.prefix.snapshot(),
            paged: self.paged.snapshot(),
            ssd: self.ssd.snapshot(),
            shared: self.shared.snapshot(),
            vlm: self.vlm.snapshot(),
            recent_hit_rate: self.recent.get(),
            time_to_lookup: self.time_to_lookup.snapshot(),
            time_to_retrieve: self.time_to_retrieve.snapshot(),
            time_to_store: self.time_to_store.snapshot(),
            blocks_in_use: self.blocks_in_use.get(),
            non_finite_blocks: self.non_finite_blocks.get(),
        }
    }

    /// Forgets all events. Sizes and capacities stay.
    pub fn reset(&self) {
        self.prefix.reset();
        self.paged.reset();
        self.ssd.reset();
        self.shared.reset();
        self.vlm.reset();
        self.recent.reset();
        self.curve.reset();
        self.non_finite_blocks.set(0);
        [&self.time_to_lookup, &self.time_to_retrieve, &self.time_to_store]
            .into_iter()
            .for_each(Histogram::reset);
    }

    /// A lookup of `links` found so many blocks, and handed out so many tokens.
    pub(super) fn record_lookup(
        &self,
        prompt: Prompt<'_>,
        links: &[Link],
        blocks: usize,
        tokens: usize,
    ) {
        let Self { prefix, paged, vlm, .. } = self;
        let (asked, saved) = (prompt.tokens.len() as u64, tokens as u64);
        if asked == 0 {
            return;
        }
        let is_hit = u64::from(tokens > 0);
        for (hits, misses, tokens_saved) in [
            (prefix.hits(), prefix.misses(), prefix.tokens_saved()),
            (vlm.hits(), vlm.misses(), vlm.tokens_saved()),
        ] {
            hits.add(is_hit);
            misses.add(1 - is_hit);
            tokens_saved.add(saved);
        }
        vlm.image_cache_hits().add(u64::from(tokens > 0 && !prompt.media.is_empty()));
        prefix.tokens_requested_total().add(asked);
        prefix.tokens_matched_total().add(blocks as u64 * prefix.block_size().get());
        paged.hits().add(blocks as u64);
        paged.misses().add(u64::from(blocks < links.len()));
        self.recent.record(saved, asked);
        self.curve.record_prefix(links.iter().map(|link| link.key.short()));
    }

    /// A prompt of so many tokens was stored, less what does not fill a block.
    pub(super) fn record_remainder(&self, tokens: usize, block_size: usize) {
        let remainder = tokens % block_size;
        self.prefix.partial_block_skips().add(u64::from(remainder > 0));
        self.prefix.partial_tokens_skipped().add(remainder as u64);
        self.prefix.last_partial_tokens_skipped().set(remainder as u64);
        self.prefix.last_tokens_to_next_block().set(((block_size - remainder) % block_size) as u64);
    }
}

/// Each family under its own name, and the names that vLLM's and LMCache's dashboards know.
/// Those look for the prefix `vllm:` or `lmcache:`; a name that ends in a colon gets no underscore.
#[cfg(feature = "prometheus")]
impl cache_stats::prometheus::Export for StoreStats {
    fn export(
        &self,
        name: &str,
        encoder: &mut cache_stats::prometheus::client::encoding::DescriptorEncoder<'_>,
    ) -> std::fmt::Result {
        use cache_stats::prometheus::{Export, counter, gauge};
        let name = if name.ends_with(':') { name.into() } else { format!("{name}_") };
        let parts: [(&str, &dyn Export); 10] = [
            ("prefix", &self.prefix),
            ("paged", &self.paged),
            ("ssd", &self.ssd),
            ("shared", &self.shared),
            ("vlm", &self.vlm),
            ("recent_hit_rate", &self.recent),
            ("lru_hit_rate", &self.curve),
            ("time_to_lookup", &self.time_to_lookup),
            ("time_to_retrieve", &self.time_to_retrieve),
            ("time_to_store", &self.time_to_store),
        ];
        parts
            .into_iter()
            .try_for_each(|(part, stats)| stats.export(&format!("{name}{part}"), encoder))?;
        let prefix = self.prefix.snapshot();
        // As in vLLM, a block that is only cached is free, for it can be evicted at once.
        let usage = self.blocks_in_use.get() as f64 / self.paged.total_blocks().get().max(1) as f64;
        counter(
            encoder,
            &format!("{name}non_finite_blocks"),
            "Blocks that were not cached, as they held NaN or infinity.",
            self.non_finite_blocks.get(),
        )?;
        counter(
            encoder,
            &format!("{name}prefix_cache_queries"),
            "Tokens asked for.",
            prefix.tokens_requested_total,
        )?;
        counter(
            encoder,
            &format!("{name}prefix_cache_hits"),
            "Tokens found.",
            prefix.tokens_saved,
        )?;
        gauge(
            encoder,
            &format!("{name}kv_cache_usage_perc"),
            "The share of RAM blocks that sequences hold, from 0 to 1.",
            usage.min(1.0),
        )
    }
}
