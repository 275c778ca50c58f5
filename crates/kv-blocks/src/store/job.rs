//! A block on its way to the disk or the shared tier.

use std::io;
use std::sync::{Arc, Weak};

use super::layout;
use super::payload::Payload;
use crate::key::Link;
use crate::{Geometry, Identity, eng};

/// Where a block belongs.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) link: Link,
    /// Its position in its prompt, in blocks from 0.
    pub(super) depth: usize,
    pub(super) geometry: Geometry,
    model_name: Arc<str>,
}

#[derive(Clone)]
pub(super) struct Job {
    pub(super) place: Place,
    pub(super) payload: Arc<Payload>,
    /// The blocks before it, if the disk should first see that it still has them.
    pub(super) ancestors: Option<Arc<[WeakJob]>>,
}

/// A job that keeps no block in memory.
#[derive(Clone)]
pub(super) struct WeakJob {
    pub(super) place: Place,
    payload: Weak<Payload>,
}

/// Finds a block again, in another tier.
pub(super) type Recover<'a> = &'a dyn Fn(&Place) -> Option<Arc<Payload>>;

impl WeakJob {
    /// The job, if RAM or a sequence still has its block, or `recover` finds it.
    pub(super) fn upgrade(&self, recover: Recover<'_>) -> Option<Job> {
        let payload = self.payload.upgrade().or_else(|| recover(&self.place))?;
        Some(Job { place: self.place.clone(), payload, ancestors: None })
    }
}

impl Job {
    pub(super) fn downgrade(&self) -> WeakJob {
        WeakJob { place: self.place.clone(), payload: Arc::downgrade(&self.payload) }
    }

    /// What comes before the keys and values in its file.
    pub(super) fn header(&self) -> io::Result<Vec<u8>> {
        let Self { place, payload, .. } = self;
        let mut metadata = layout::metadata_for(place.link, &place.model_name, place.depth);
        if let Some(recall) = &payload.recall {
            recall.write(&payload.tokens, &mut metadata);
        }
        let sides = payload.sides.each_ref().map(|side| &**side);
        eng::header(&metadata, payload.geometry, payload.block_size, payload.precision, sides)
            .map_err(io::Error::other)
    }
}

/// The full blocks of one context, from its first.
#[derive(Clone, Copy)]
pub(super) struct Chain<'a> {
    pub(super) identity: &'a Identity,
    pub(super) links: &'a [Link],
    pub(super) payloads: &'a [Arc<Payload>],
}

impl Chain<'_> {
    pub(super) fn job(&self, depth: usize) -> Job {
        let model_name = Arc::clone(&self.identity.name);
        let place =
            Place { link: self.links[depth], depth, geometry: self.identity.geometry, model_name };
        Job { place, payload: Arc::clone(&self.payloads[depth]), ancestors: None }
    }
}
