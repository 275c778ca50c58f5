//! Fetches a prefix's blocks: the leading ones first, and each once for all the lookups that want it.

use std::io;
use std::path::Path;
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::call::Reply;
use super::{Condition, Remote};
use crate::key::{Key, Link};
use crate::store::layout;
use crate::store::payload::{BlockKind, Payload};
use crate::store::state::Shared;
use crate::{Error, Tier, eng, lock};

const MOST_AT_ONCE: usize = 8;
/// Downloads that run together should need no more than this share of the time that is left.
const SHARE_OF_TIME_LEFT: f64 = 0.75;
/// A tier that has failed is left alone for this long, so that few lookups wait for it.
const REST: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Downloads {
    /// Those that some lookup still holds.
    by_key: HashMap<Key, Weak<Download>>,
    resting_until: Option<Instant>,
    /// How long the last miss took. Requests wait that long side by side, whatever the link can carry.
    latency: Duration,
}

/// One block's download. Other lookups share it for as long as any holds it.
struct Download {
    reply: Arc<Reply<Arrival>>,
    start: Instant,
    counted: Once,
}

#[derive(Clone)]
enum Arrival {
    Block(Arc<Payload>),
    Missing,
    Damaged,
}

/// The leading blocks that arrived sound and in time.
#[derive(Default)]
pub(in crate::store) struct Fetched {
    pub(in crate::store) payloads: Vec<Arc<Payload>>,
    /// Keep these until the blocks are in RAM, so that no other lookup downloads one again.
    started: Vec<Started>,
}

struct Started {
    source: Source,
    when: Instant,
    /// How many of the lookup's downloads were then running.
    running: usize,
}

enum Source {
    Download(Arc<Download>),
    /// Another lookup has fetched it meanwhile.
    AtHand(Arc<Payload>),
}

impl Remote {
    /// `tokens` start where `links` do.
    pub(in crate::store) fn fetch(
        &self,
        shared: &Shared,
        links: &[Link],
        tokens: &[u32],
        kind: BlockKind,
    ) -> Fetched {
        let deadline = Instant::now() + shared.options.shared_deadline;
        let is_resting =
            lock(&self.downloads).resting_until.is_some_and(|until| Instant::now() < until);
        let mut fetched = Fetched::default();
        // The first block goes alone: most lookups end there, and it tells how fast the link is.
        let mut at_once = 1;
        while !is_resting && fetched.payloads.len() < links.len() {
            let next = fetched.payloads.len();
            let end = links.len().min(next + at_once);
            for depth in fetched.started.len()..end {
                let tokens = &tokens[depth * kind.block_size..][..kind.block_size];
                let source = self.source_of(shared, links[depth], tokens, kind, deadline);
                fetched.started.push(Started { source, when: Instant::now(), running: end - next });
            }
            let started = &fetched.started[next];
            let payload = match &started.source {
                Source::AtHand(payload) => Some(Arc::clone(payload)),
                Source::Download(download) => {
                    let payload =
                        self.receive(shared, download, &links[next..], deadline, next > 0);
                    at_once = started.how_many_fit(lock(&self.downloads).latency, deadline);
                    payload
                }
            };
            let Some(payload) = payload else { break };
            fetched.payloads.push(payload);
        }
        shared.stats.shared.misses().add(u64::from(fetched.payloads.len() < links.len()));
        fetched
    }

    /// Joins or starts a block's download, unless it needs none.
    fn source_of(
        &self,
        shared: &Shared,
        link: Link,
        tokens: &[u32],
        kind: BlockKind,
        deadline: Instant,
    ) -> Source {
        let mut downloads = lock(&self.downloads);
        if let Some(download) = downloads.by_key.get(&link.key).and_then(Weak::upgrade) {
            return Source::Download(download);
        }
        if let Some(payload) = shared.at_hand(&link.key) {
            return Source::AtHand(payload);
        }
        let tokens = tokens.to_vec();
        let reply =
            self.calls.start(deadline, move |tier| get(tier, link, &tokens, kind, deadline));
        let download = Arc::new(Download { reply, start: Instant::now(), counted: Once::new() });
        // Only when the map would grow, so that this costs little for each download.
        if downloads.by_key.len() == downloads.by_key.capacity() {
            downloads.by_key.retain(|_, download| download.strong_count() > 0);
        }
        downloads.by_key.insert(link.key, Arc::downgrade(&download));
        Source::Download(download)
    }

    /// Waits for the first block of `links`, and notes what that tells of the tier.
    fn receive(
        &self,
        shared: &Shared,
        download: &Download,
        links: &[Link],
        deadline: Instant,
        has_received_any: bool,
    ) -> Option<Arc<Payload>> {
        let stats = &shared.stats.shared;
        match download.reply.wait(deadline) {
            Ok(Arrival::Block(payload)) => {
                download.counted.call_once(|| stats.record_load());
                self.remember(links[0].key, Condition::Sound);
                self.queue.note_stored(&links[0].key);
                return Some(payload);
            }
            // The blocks after one that is gone or damaged have likely met the same fate.
            Ok(Arrival::Missing) => {
                // After other blocks, it may have been waiting for them.
                if !has_received_any {
                    lock(&self.downloads).latency = download.start.elapsed();
                }
                for link in links {
                    self.doubt(&link.key);
                }
            }
            Ok(Arrival::Damaged) => {
                stats.record_error();
                for link in links {
                    self.remember(link.key, Condition::PerhapsDamaged);
                }
            }
            Err(error) => {
                stats.record_error();
                // A prefix that is too long for the deadline says nothing against the tier.
                if !(has_received_any && error.kind() == io::ErrorKind::TimedOut) {
                    lock(&self.downloads).resting_until = Some(Instant::now() + REST);
                }
            }
        }
        None
    }
}

impl Started {
    /// How many downloads to run at once, now that this one is done. They share the link, so too many
    /// would all miss the deadline.
    fn how_many_fit(&self, latency: Duration, deadline: Instant) -> usize {
        let time_for_each = self.when.elapsed().saturating_sub(latency) / self.running as u32;
        let time_left = deadline.saturating_duration_since(Instant::now() + latency);
        let fitting = SHARE_OF_TIME_LEFT * time_left.div_duration_f64(time_for_each);
        (fitting as usize).clamp(1, MOST_AT_ONCE)
    }
}

fn get(
    tier: &dyn Tier,
    link: Link,
    tokens: &[u32],
    kind: BlockKind,
    deadline: Instant,
) -> io::Result<Arrival> {
    let name = layout::name_of(link);
    let Some((len, bytes)) = tier.get(&name, deadline)? else { return Ok(Arrival::Missing) };
    // The length bounds what is allocated.
    if len > kind.longest_file() {
        return Ok(Arrival::Damaged);
    }
    let path = Path::new(&name);
    match eng::decode_stream(path, len, bytes).and_then(|file| layout::checked(path, link, file)) {
        Ok(file) => {
            let payload = Payload::of_file(file, Some(tokens), kind);
            Ok(payload.map_or(Arrival::Damaged, |payload| Arrival::Block(Arc::new(payload))))
        }
        Err(Error::Io { cause, .. }) => Err(cause),
        Err(_) => Ok(Arrival::Damaged),
    }
}
