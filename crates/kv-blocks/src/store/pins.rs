use std::sync::Arc;

use super::state::Shared;
use crate::key::Link;

/// The leading blocks of one context, which are kept from eviction until this is dropped.
pub(super) struct Pins {
    shared: Arc<Shared>,
    links: Vec<Link>,
}

impl Pins {
    pub(super) fn new(shared: &Arc<Shared>, links: &[Link]) -> Self {
        let mut pins = Self { shared: Arc::clone(shared), links: Vec::new() };
        pins.extend(links);
        pins
    }

    pub(super) fn links(&self) -> &[Link] {
        &self.links
    }

    pub(super) fn len(&self) -> usize {
        self.links.len()
    }

    pub(super) fn extend(&mut self, links: &[Link]) {
        self.links.extend_from_slice(links);
        let mut state = self.shared.lock();
        for link in links {
            state.catalog.hold(link.key);
        }
    }

    /// Releases all but the first `len`.
    pub(super) fn truncate(&mut self, len: usize) {
        if len < self.links.len() {
            let mut state = self.shared.lock();
            for link in self.links.drain(len..) {
                state.catalog.release(link.key);
            }
        }
    }
}

impl Clone for Pins {
    fn clone(&self) -> Self {
        Self::new(&self.shared, &self.links)
    }
}

impl Drop for Pins {
    fn drop(&mut self) {
        self.truncate(0);
    }
}
