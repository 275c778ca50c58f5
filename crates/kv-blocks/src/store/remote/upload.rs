//! Gives blocks to the shared tier's queue, and empties it.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::call::Outcome;
use super::{Condition, Remote};
use crate::Error;
use crate::store::job::{Chain, Job, Place};
use crate::store::layout;
use crate::store::payload::Payload;
use crate::store::queue::WhenFull;
use crate::store::recall::Recall;
use crate::store::state::Shared;

/// For one upload. Uploads that fail in a row share it, and so do all that are left at the store's end.
const TIME_OUT: Duration = Duration::from_secs(20);

/// Uploads that have failed in a row.
struct Outage {
    since: Instant,
    cause: Arc<io::Error>,
}

impl Remote {
    /// Queues the blocks of `chain` from `first` on, but for those that the tier is known to have.
    pub(in crate::store) fn give(&self, chain: Chain<'_>, first: usize) {
        for (depth, link) in chain.links.iter().enumerate().skip(first) {
            if self.condition(&link.key) != Some(Condition::Sound) {
                self.queue.push(chain.job(depth), WhenFull::Defer);
            }
        }
    }

    pub(in crate::store) fn flush(&self, shared: &Shared, start: Instant) -> Result<(), Error> {
        self.queue.flush(start, &|place| find_locally(shared, place)).map_err(|unstored| {
            Error::NotShared { count: unstored.count, cause: unstored.first[0].cause.to_string() }
        })
    }

    /// The background thread.
    pub(in crate::store) fn upload_until_closed(&self, shared: &Shared) {
        let mut outage = None;
        self.queue.serve(&|place| find_locally(shared, place), || {
            let Some(job) = self.queue.oldest(1, u64::MAX).pop() else { return };
            let outcome = self.upload_in_time(job, &mut outage);
            // The next block that is given gets a whole time-out again.
            if self.queue.len() == 1 {
                outage = None;
            }
            self.queue.finish_oldest(outcome);
        });
    }

    fn upload_in_time(&self, job: Job, outage: &mut Option<Outage>) -> Outcome<()> {
        let now = Instant::now();
        let since = outage.as_ref().map_or(now, |outage| outage.since);
        let deadline = since.min(self.queue.closed_at().unwrap_or(now)) + TIME_OUT;
        let outcome = if now < deadline {
            self.upload(job, deadline)
        } else {
            Err(Arc::new(io::ErrorKind::TimedOut.into()))
        };
        let Err(cause) = outcome else {
            *outage = None;
            return Ok(());
        };
        // The first failure says more than the time-out that it led to.
        let first_cause = &outage.get_or_insert(Outage { since, cause: Arc::clone(&cause) }).cause;
        if cause.kind() == io::ErrorKind::TimedOut && first_cause.kind() != io::ErrorKind::TimedOut
        {
            return Err(Arc::new(io::Error::new(
                cause.kind(),
                format!("timed out after: {first_cause}"),
            )));
        }
        Err(cause)
    }

    fn upload(&self, job: Job, deadline: Instant) -> Outcome<()> {
        let link = job.place.link;
        let must_replace = self.condition(&link.key) == Some(Condition::PerhapsDamaged);
        let reply = self.calls.start(deadline, move |tier| {
            let name = layout::name_of(link);
            if must_replace || !tier.contains(&name, deadline)? {
                let [keys, values] = &job.payload.sides;
                tier.put(&name, [&job.header()?[..], keys, values].concat(), deadline)?;
            }
            Ok(())
        });
        reply.wait(deadline)?;
        self.remember(link.key, Condition::Sound);
        Ok(())
    }
}

/// A block from RAM or the disk, for an upload alone: it has its tokens only if its file does.
fn find_locally(shared: &Shared, place: &Place) -> Option<Arc<Payload>> {
    if let Some(payload) = shared.at_hand(&place.link.key) {
        return Some(payload);
    }
    let file = layout::read(&shared.disk.as_ref()?.folder, place.link).ok()?;
    let tokens = Recall::tokens(&file.summary.metadata).unwrap_or_default();
    Payload::of_file(file, Some(&tokens), shared.block_kind(place.geometry)).map(Arc::new)
}
