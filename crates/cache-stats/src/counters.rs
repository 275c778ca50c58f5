//! Event counters that each thread adds to in its own cache lines.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::lock;
use crate::thread_slot::{self, SLOTS};

/// As many counters as fill two cache lines, which processors fetch together.
pub(crate) const CAPACITY: usize = 16;

pub(crate) type Totals = [u64; CAPACITY];

#[derive(Default)]
#[repr(align(128))]
struct Stripe([AtomicU64; CAPACITY]);

pub(crate) struct Counters {
    stripes: Box<[Stripe; SLOTS]>,
    /// A stripe has one writer, so a reset cannot zero it. It notes what to subtract instead.
    at_reset: Mutex<Totals>,
}

impl Default for Counters {
    fn default() -> Self {
        Self {
            stripes: Box::new(std::array::from_fn(|_| Stripe::default())),
            at_reset: Mutex::default(),
        }
    }
}

impl Counters {
    #[inline]
    pub(crate) fn counter(&self, index: usize) -> Counter<'_> {
        Counter { counters: self, index }
    }

    pub(crate) fn since_reset(&self) -> Totals {
        let at_reset = lock(&self.at_reset);
        let totals = self.totals();
        std::array::from_fn(|index| totals[index].wrapping_sub(at_reset[index]))
    }

    pub(crate) fn reset(&self) {
        let mut at_reset = lock(&self.at_reset);
        *at_reset = self.totals();
    }

    fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        for stripe in self.stripes.iter() {
            for (total, count) in totals.iter_mut().zip(&stripe.0) {
                *total = total.wrapping_add(count.load(Relaxed));
            }
        }
        totals
    }
}

/// A count of events, which only a reset lowers.
#[derive(Clone, Copy)]
#[must_use = "a counter does nothing until it is added to"]
pub struct Counter<'a> {
    counters: &'a Counters,
    index: usize,
}

impl Counter<'_> {
    /// Counts `events` more.
    #[inline]
    pub fn add(self, events: u64) {
        let Some(slot) = thread_slot::exclusive() else {
            return self.add_without_exclusive_slot(events);
        };
        // No other thread writes here, so this needs no locked instruction.
        let count = &self.counters.stripes[slot].0[self.index];
        count.store(count.load(Relaxed).wrapping_add(events), Relaxed);
    }

    /// Events since the last reset, from all threads.
    pub fn get(self) -> u64 {
        self.counters.since_reset()[self.index]
    }

    #[cold]
    fn add_without_exclusive_slot(self, events: u64) {
        self.counters.stripes[thread_slot::assigned()].0[self.index].fetch_add(events, Relaxed);
    }
}

impl fmt::Debug for Counter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Counter").field(&self.get()).finish()
    }
}
