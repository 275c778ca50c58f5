//! Mappings kept for reuse. Faulting in fresh pages costs several times more than filling them.

use std::collections::VecDeque;
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use memmap2::MmapMut;

static SPARES: Mutex<Spares> = Mutex::new(Spares::new(1 << 30));

/// Sets how many bytes of dropped [`Buffer`](crate::Buffer)s the process keeps for reuse, and frees
/// the excess now. The default is 1 GiB; 0 turns recycling off.
pub fn set_spare_limit(bytes: usize) {
    let mut spares = spares();
    spares.limit = bytes;
    spares.trim();
}

/// A mapping of at least `len` bytes, recycled if there is one.
pub(crate) fn take(len: usize) -> io::Result<MmapMut> {
    let capacity = size_class(len).ok_or(io::ErrorKind::OutOfMemory)?;
    if let Some(map) = spares().take(capacity) {
        return Ok(map);
    }
    let map = MmapMut::map_anon(capacity)?;
    // Only advice: a kernel without huge pages refuses it, and the mapping still works.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

pub(crate) fn give_back(map: MmapMut) {
    spares().keep(map);
}

fn spares() -> MutexGuard<'static, Spares> {
    SPARES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Rounds up by at most an eighth, so that a slowly growing tensor meets its old buffer again.
fn size_class(len: usize) -> Option<usize> {
    len.checked_next_multiple_of(1 << len.ilog2().saturating_sub(3))
}

struct Spares {
    oldest_first: VecDeque<MmapMut>,
    bytes: usize,
    limit: usize,
}

impl Spares {
    const fn new(limit: usize) -> Self {
        Self { oldest_first: VecDeque::new(), bytes: 0, limit }
    }

    fn take(&mut self, capacity: usize) -> Option<MmapMut> {
        let newest = self.oldest_first.iter().rposition(|map| map.len() == capacity)?;
        self.bytes -= capacity;
        self.oldest_first.remove(newest)
    }

    fn keep(&mut self, map: MmapMut) {
        if map.len() <= self.limit {
            self.bytes += map.len();
            self.oldest_first.push_back(map);
            self.trim();
        }
    }

    fn trim(&mut self) {
        while self.bytes > self.limit
            && let Some(map) = self.oldest_first.pop_front()
        {
            self.bytes -= map.len();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_spares_go_when_the_limit_is_passed() {
        let mut spares = Spares::new(5 * 4096);
        for pages in [1, 2, 3, 6] {
            spares.keep(MmapMut::map_anon(pages * 4096).unwrap());
        }
        let kept = [1, 2, 3, 6].map(|pages| spares.take(pages * 4096).is_some());
        assert_eq!(kept, [false, true, true, false]);
        assert_eq!(spares.bytes, 0);
    }

    #[test]
    fn size_classes_waste_at_most_an_eighth() {
        for len in (1..1 << 24).step_by(9973) {
            assert!((len..=len + len / 8).contains(&size_class(len).unwrap()));
        }
        assert_eq!(size_class(usize::MAX), None);
    }
}
