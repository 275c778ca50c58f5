use std::collections::VecDeque;
use std::sync::Mutex;

use crate::family::rate;
use crate::lock;

/// The hit rate of the last so many requests, which shows a change that a lifetime rate hides.
#[derive(Debug)]
pub struct RecentHitRate {
    requests: usize,
    /// Hits and queries, oldest first.
    window: Mutex<VecDeque<(u64, u64)>>,
}

impl RecentHitRate {
    /// Over the last `requests` requests, and at least one.
    pub fn new(requests: usize) -> Self {
        Self { requests: requests.max(1), window: Mutex::default() }
    }

    /// Notes a request that found `hits` of the `queries` things, such as tokens, that it wanted.
    pub fn record(&self, hits: u64, queries: u64) {
        let mut window = lock(&self.window);
        if window.len() == self.requests {
            window.pop_front();
        }
        window.push_back((hits.min(queries), queries));
    }

    /// Hits over queries in the window, or 0 before the first.
    pub fn get(&self) -> f64 {
        let add = |sum: (u64, u64), one: &(u64, u64)| {
            (sum.0.saturating_add(one.0), sum.1.saturating_add(one.1))
        };
        let (hits, queries) = lock(&self.window).iter().fold((0, 0), add);
        rate(hits, queries)
    }

    /// Empties the window.
    pub fn reset(&self) {
        lock(&self.window).clear();
    }
}

impl Default for RecentHitRate {
    /// Over 1,000 requests.
    fn default() -> Self {
        Self::new(1000)
    }
}
