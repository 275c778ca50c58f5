//! The five families and their fields.

use crate::family::{family, rate};

family! {
    /// Hits, misses and evictions, for any cache.
    BaseStats => BaseSnapshot;
    counters {}
}

family! {
    /// A cache of prompt prefixes. Each request that is not empty is one hit or one miss.
    PrefixStats => PrefixSnapshot;
    counters {
        /// Tokens that needed no prefill.
        tokens_saved,
        /// Stored prompts that ended inside a block.
        partial_block_skips,
        /// Tokens left unstored in those last blocks.
        partial_tokens_skipped,
        /// Tokens found in the cache.
        tokens_matched_total,
        /// Tokens asked for.
        tokens_requested_total,
    }
    latest {
        /// Tokens that the last stored prompt left over. A reset zeroes it.
        last_partial_tokens_skipped,
        /// Tokens that would have filled that prompt's last block. A reset zeroes it.
        last_tokens_to_next_block,
    }
    gauges {
        /// Tokens in a block.
        block_size,
    }
}

family! {
    /// A pool of KV blocks. Each matched block is a hit, and the first gap is a miss.
    PagedStats => PagedSnapshot;
    counters {
        /// Shared blocks that were copied so as to be written to.
        cow_copies,
    }
    gauges {
        /// Blocks that the pool can hold.
        total_blocks,
        /// Blocks that hold data.
        allocated_blocks,
        /// Blocks that hold none.
        free_blocks,
        /// Blocks with more than one holder.
        shared_blocks,
        /// Tokens in all blocks.
        total_tokens_cached,
    }
    rates {
        /// Allocated blocks over total blocks, or 0 for a pool of none.
        utilization = rate(allocated_blocks, total_blocks),
    }
}

family! {
    /// A vision-language model's cache.
    VlmStats => VlmSnapshot;
    counters {
        /// Tokens that needed no prefill.
        tokens_saved,
        /// Hits on prompts with images.
        image_cache_hits,
    }
}

impl VlmStats {
    /// Counts that a hit's prompt had images. The hit itself is [`Self::record_hit`].
    #[inline]
    pub fn record_image_hit(&self) {
        self.image_cache_hits().add(1);
    }
}

family! {
    /// Blocks on disk, with a "hot" tier in RAM before them.
    SsdStats => SsdSnapshot;
    counters {
        /// Writes accepted, whether or not they have finished.
        saves,
        /// Writes that reached the disk.
        saves_persisted,
        /// Blocks read.
        loads,
        /// Failed reads and writes.
        errors,
        /// Writes turned away.
        ssd_write_drops,
        /// Writes that the caller did itself, as the queue was full.
        ssd_inline_write_fallbacks,
        /// Evicted files that could not be deleted.
        evict_unlink_failures,
        /// Reads answered from RAM.
        hot_cache_hits,
        /// Blocks dropped from RAM.
        hot_cache_evictions,
        /// Blocks brought from disk into RAM.
        hot_cache_promotions,
    }
    added {
        /// Writes that failed. Serialised only when there are any.
        saves_failed,
    }
    gauges {
        /// Bytes on disk.
        total_size_bytes,
        /// The limit on them that is in force.
        max_size_bytes,
        /// The limit that the user asked for.
        configured_max_size_bytes,
        /// Files on disk.
        num_files,
        /// Blocks in RAM.
        hot_cache_entries,
        /// Bytes in RAM.
        hot_cache_size_bytes,
        /// The limit on them.
        hot_cache_max_bytes,
    }
    rates {
        /// Writes persisted over writes finished, or 0 before the first.
        save_rate = rate(saves_persisted, saves_persisted.saturating_add(saves_failed)),
    }
}

impl SsdStats {
    /// Counts a write as accepted. It ends in [`Self::record_save_persisted`] or
    /// [`Self::record_save_failed`].
    #[inline]
    pub fn record_save(&self) {
        self.saves().add(1);
    }

    /// Counts a write that reached the disk.
    #[inline]
    pub fn record_save_persisted(&self) {
        self.saves_persisted().add(1);
    }

    /// Counts a write that failed: an error, and the only kind that lowers `save_rate`.
    pub fn record_save_failed(&self) {
        self.saves_failed().add(1);
        self.record_error();
    }

    /// Counts a block read, which is also a hit.
    #[inline]
    pub fn record_load(&self) {
        self.loads().add(1);
        self.record_hit();
    }

    /// Counts an error other than a failed write.
    #[inline]
    pub fn record_error(&self) {
        self.errors().add(1);
    }
}
