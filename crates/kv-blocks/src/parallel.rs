//! Work that the calling thread does, with help from any of rayon's threads that are free.
//!
//! rayon's own iterators leave all of it to the pool, and its scopes wait until the pool has started
//! each task. Either way a busy pool would hold the caller up.

#![allow(unsafe_code, reason = "a helper that may start late has to borrow from the caller")]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use crate::lock;

/// Runs `work` on every item, in no set order.
pub(crate) fn for_each<I>(items: I, work: impl Fn(I::Item) + Sync)
where
    I: ExactSizeIterator + Send,
{
    for_each_with_scratch(items, |(): &mut (), item| work(item));
}

/// The same, with a value that each thread keeps from one item to the next.
pub(crate) fn for_each_with_scratch<I, Scratch: Default>(
    items: I,
    work: impl Fn(&mut Scratch, I::Item) + Sync,
) where
    I: ExactSizeIterator + Send,
{
    let helpers = items.len().min(rayon::current_num_threads()).saturating_sub(1);
    let items = Mutex::new(items);
    let next_item = || lock(&items).next();
    run_with_helpers(helpers, &|| {
        let mut scratch = Scratch::default();
        while let Some(item) = next_item() {
            work(&mut scratch, item);
        }
    });
}

/// What `work` gives for each item, in the items' order.
pub(crate) fn map<I, T: Send>(items: I, work: impl Fn(I::Item) -> T + Sync) -> Vec<T>
where
    I: ExactSizeIterator + Send,
{
    let mut results: Vec<Option<T>> = (0..items.len()).map(|_| None).collect();
    for_each(items.zip(&mut results), |(item, result)| *result = Some(work(item)));
    results.into_iter().flatten().collect()
}

/// Work that helpers may join in, until the caller withdraws it.
struct Invitation {
    /// A helper holds the lock for as long as it works.
    work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Invitation {
    fn accept(&self) {
        // Only a withdrawal makes this fail. Waiting for it could deadlock, if the work itself uses rayon.
        let Ok(guard) = self.work.try_read() else { return };
        if let Some(work) = *guard
            && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
        {
            *lock(&self.panic) = Some(panic);
        }
    }
}

/// Withdraws the work when dropped, which waits for the helpers that have started.
struct Withdrawal<'a>(&'a Invitation);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Runs `work` here, and on each of up to `helpers` other threads that starts before it ends here.
fn run_with_helpers(helpers: usize, work: &(dyn Fn() + Sync)) {
    if helpers == 0 {
        return work();
    }
    // SAFETY: helpers use the reference only while they hold the read lock. The withdrawal takes it
    // away under the write lock before this function returns or unwinds.
    let lent =
        unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
    let invitation =
        Arc::new(Invitation { work: RwLock::new(Some(lent)), panic: Mutex::default() });
    let withdrawal = Withdrawal(&invitation);
    for _ in 0..helpers {
        let invitation = Arc::clone(&invitation);
        rayon::spawn(move || invitation.accept());
    }
    work();
    drop(withdrawal);
    let panic = lock(&invitation.panic).take();
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

#[test]
fn a_panic_on_any_thread_reaches_the_caller() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    for caller_panics in [false, true] {
        let both_have_started = std::sync::Barrier::new(2);
        let outcome = pool.install(|| {
            let caller = std::thread::current().id();
            catch_unwind(|| {
                for_each(0..2, |_| {
                    both_have_started.wait();
                    assert_ne!(std::thread::current().id() == caller, caller_panics);
                });
            })
        });
        assert!(outcome.is_err());
    }
}
