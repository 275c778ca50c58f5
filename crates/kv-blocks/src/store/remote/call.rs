//! Calls to a [`Tier`], each on a thread of its own. The store then keeps its deadlines whether the tier
//! does or not, and outlives its panics. Nor is the tier called within the user's async runtime.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::{Tier, lock};

/// A tier with so many calls past their deadlines gets no more, so that threads do not pile up.
const MOST_OVERDUE: usize = 64;
const FIRST_BACK_OFF: Duration = Duration::from_millis(50);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(2);

pub(super) type Outcome<T> = Result<T, Arc<io::Error>>;

pub(super) struct Calls {
    tier: Arc<dyn Tier>,
    running: Mutex<Vec<Running>>,
}

struct Running {
    thread: JoinHandle<()>,
    deadline: Instant,
}

/// A call's outcome, which any number of threads may wait for.
pub(super) struct Reply<T> {
    outcome: Mutex<Option<Outcome<T>>>,
    has_come: Condvar,
}

impl Calls {
    pub(super) fn new(tier: Arc<dyn Tier>) -> Self {
        Self { tier, running: Mutex::default() }
    }

    /// Starts `call`, and repeats it after a pause for as long as the tier is busy and there is time.
    pub(super) fn start<T: Send + 'static>(
        &self,
        deadline: Instant,
        call: impl Fn(&dyn Tier) -> io::Result<T> + Send + 'static,
    ) -> Arc<Reply<T>> {
        let reply = Arc::new(Reply { outcome: Mutex::new(None), has_come: Condvar::new() });
        let tier = Arc::clone(&self.tier);
        let own_reply = Arc::clone(&reply);
        let run = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| back_off(deadline, || call(&*tier))));
            // Before the reply, so that what the call holds is free once the caller goes on.
            drop(call);
            drop(tier);
            own_reply.set(outcome.unwrap_or_else(|_| Err(io::Error::other("it panicked"))));
        };
        if let Err(error) = self.spawn(deadline, run) {
            reply.set(Err(error));
        }
        reply
    }

    fn spawn(&self, deadline: Instant, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut running = lock(&self.running);
        running.retain(|call| !call.thread.is_finished());
        let now = Instant::now();
        if running.iter().filter(|call| call.deadline < now).count() >= MOST_OVERDUE {
            return Err(io::Error::other("too many earlier calls have never returned"));
        }
        let thread = thread::Builder::new().name("kv-blocks tier".into()).spawn(run)?;
        running.push(Running { thread, deadline });
        Ok(())
    }
}

fn back_off<T>(deadline: Instant, call: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let mut pause = FIRST_BACK_OFF;
    loop {
        let outcome = call();
        let is_busy = matches!(&outcome, Err(error) if error.kind() == io::ErrorKind::ResourceBusy);
        if !is_busy || Instant::now() + pause >= deadline {
            return outcome;
        }
        thread::sleep(pause);
        pause = LONGEST_BACK_OFF.min(2 * pause);
    }
}

impl<T> Reply<T> {
    fn set(&self, outcome: io::Result<T>) {
        *lock(&self.outcome) = Some(outcome.map_err(Arc::new));
        self.has_come.notify_all();
    }

    /// The outcome, or a time-out if there is none by `deadline`.
    pub(super) fn wait(&self, deadline: Instant) -> Outcome<T>
    where
        T: Clone,
    {
        let time_left = deadline.saturating_duration_since(Instant::now());
        let is_awaited = |outcome: &mut Option<_>| outcome.is_none();
        let waited = self.has_come.wait_timeout_while(lock(&self.outcome), time_left, is_awaited);
        let (outcome, _) = waited.unwrap_or_else(PoisonError::into_inner);
        outcome.clone().unwrap_or_else(|| Err(Arc::new(io::ErrorKind::TimedOut.into())))
    }
}
