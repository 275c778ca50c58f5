//! A chunk of a dataset, at hand.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use kindling_tensor::Buffer;
use positioned_io::ReadAt;

use super::disk;
use super::element::Element;
use super::map::Map;

pub(super) struct Block {
    pub(super) element: Element,
    bytes: Bytes,
}

enum Bytes {
    Mapped { map: Map, offset: u64, is_warm: AtomicBool },
    Owned(Buffer),
}

impl Block {
    pub(super) fn mapped(element: Element, map: Map, offset: u64) -> Self {
        Self { element, bytes: Bytes::Mapped { map, offset, is_warm: false.into() } }
    }

    pub(super) fn owned(element: Element, buffer: Buffer) -> Self {
        Self { element, bytes: Bytes::Owned(buffer) }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Mapped { map, .. } => map,
            Bytes::Owned(buffer) => buffer,
        }
    }

    /// Some of its bytes, without touching a map: those of one are read from the file into `spare`.
    pub(super) fn read<'a>(
        &'a self,
        file: &File,
        range: Range<usize>,
        spare: &'a mut Vec<u8>,
    ) -> io::Result<&'a [u8]> {
        match &self.bytes {
            Bytes::Mapped { offset, .. } => {
                spare.resize(range.len(), 0);
                file.read_exact_at(offset + range.start as u64, spare)?;
                Ok(spare)
            }
            Bytes::Owned(buffer) => Ok(&buffer[range]),
        }
    }

    pub(super) fn is_mapped(&self) -> bool {
        matches!(self.bytes, Bytes::Mapped { .. })
    }

    /// Whether using it may wait for the disk.
    pub(super) fn may_be_cold(&self) -> bool {
        matches!(&self.bytes, Bytes::Mapped { is_warm, .. } if !is_warm.load(Ordering::Relaxed))
    }

    /// Starts reading these ascending ranges of its elements, unless they seem to be in memory.
    pub(super) fn read_ahead(
        &self,
        file: &File,
        ranges: impl Iterator<Item = Range<usize>> + Clone,
    ) {
        const PROBES: usize = 16;
        if let Bytes::Mapped { offset, is_warm, map } = &self.bytes
            && self.may_be_cold()
        {
            // Advice on pages that are cached would take as long as the lookup.
            let probes = (1..=PROBES).map(|probe| offset + (map.len() * probe / PROBES - 1) as u64);
            let in_file = |at: usize| offset + (at * self.element.size) as u64;
            let ranges = ranges.map(|range| in_file(range.start)..in_file(range.end));
            // A probe that fails starts a read, so the first is of a page that is wanted.
            let wanted = ranges.clone().next().map(|range| range.start);
            if wanted.into_iter().chain(probes).all(|at| disk::is_cached(file, at)) {
                is_warm.store(true, Ordering::Relaxed);
            } else {
                disk::read_ahead(file, ranges);
            }
        }
    }
}
