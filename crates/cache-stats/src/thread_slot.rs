//! Gives each live thread a small number, so that threads count in different cache lines.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// Slots below this belong to one live thread each.
pub(crate) const EXCLUSIVE: usize = u64::BITS as usize;
/// Further threads share the slots from `EXCLUSIVE` up to this.
pub(crate) const SLOTS: usize = EXCLUSIVE + 16;
const UNASSIGNED: usize = usize::MAX;

static TAKEN: AtomicU64 = AtomicU64::new(0);
static NEXT_SHARED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // Apart from the lease, as reading a thread-local with no destructor is a single load.
    static SLOT: Cell<usize> = const { Cell::new(UNASSIGNED) };
    static LEASE: Lease = Lease::take();
}

/// The calling thread's slot, if it has one to itself.
#[inline]
pub(crate) fn exclusive() -> Option<usize> {
    Some(SLOT.get()).filter(|&slot| slot < EXCLUSIVE)
}

/// The calling thread's slot, assigned now if it has none.
pub(crate) fn assigned() -> usize {
    if SLOT.get() == UNASSIGNED {
        SLOT.set(LEASE.try_with(|lease| lease.0).unwrap_or(EXCLUSIVE));
    }
    SLOT.get()
}

struct Lease(usize);

impl Lease {
    fn take() -> Self {
        // Acquire pairs with the release below: a slot's new owner sees its last owner's counts.
        let take_lowest = |taken: u64| taken.checked_add(1).map(|next| taken | next);
        match TAKEN.fetch_update(Ordering::Acquire, Ordering::Relaxed, take_lowest) {
            Ok(taken) => Self(taken.trailing_ones() as usize),
            Err(_) => {
                Self(EXCLUSIVE + NEXT_SHARED.fetch_add(1, Ordering::Relaxed) % (SLOTS - EXCLUSIVE))
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Other thread-locals may still record while they are dropped.
        SLOT.set(EXCLUSIVE);
        if self.0 < EXCLUSIVE {
            TAKEN.fetch_and(!(1 << self.0), Ordering::Release);
        }
    }
}
