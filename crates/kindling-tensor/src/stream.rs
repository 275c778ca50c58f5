#![allow(unsafe_code, reason = "stores that bypass the cache make large copies 1.6x faster")]

/// An output this large leaves the caches before anyone reads it.
const STREAM_FROM: usize = 8 << 20;

/// Copies the pieces of one output. A large output is written past the caches, which saves reading
/// it in first; `memcpy` would do so only if each piece were large.
#[derive(Clone, Copy, Debug)]
pub struct Copier {
    streams: bool,
}

impl Copier {
    /// For an output of this many bytes in all.
    pub fn for_output(bytes: usize) -> Self {
        Self { streams: bytes >= STREAM_FROM }
    }

    /// Copies each piece to its destination.
    ///
    /// # Panics
    /// If the two differ in length.
    #[inline]
    pub fn copy<'a>(self, pieces: impl IntoIterator<Item = (&'a [u8], &'a mut [u8])>) {
        #[cfg(target_arch = "x86_64")]
        if self.streams {
            return x86::stream(pieces);
        }
        let _ = self.streams;
        pieces.into_iter().for_each(|(from, to)| to.copy_from_slice(from));
    }

    /// Fills each line with what `next` computes.
    #[inline(always)]
    pub fn generate(self, lines: &mut [[u8; 64]], mut next: impl FnMut() -> [u8; 64]) {
        #[cfg(target_arch = "x86_64")]
        let fence = (self.streams && lines.as_ptr().addr().is_multiple_of(16)).then(x86::fence);
        for line in lines {
            let bytes = next();
            #[cfg(target_arch = "x86_64")]
            if fence.is_some() {
                // SAFETY: the lines are aligned, and stay borrowed until after the fence.
                unsafe { x86::stream_line(&bytes, line) };
                continue;
            }
            *line = bytes;
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    /// Streamed bytes may not be touched before a fence, so there is one even on unwinding.
    pub(super) struct Fence;

    pub(super) fn fence() -> Fence {
        Fence
    }

    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: every x86-64 has SSE.
            unsafe { _mm_sfence() }
        }
    }

    /// # Safety
    /// `to` must be aligned to 16, and not be touched again before a [`Fence`] is dropped.
    #[inline(always)]
    pub(super) unsafe fn stream_line(from: &[u8; 64], to: &mut [u8; 64]) {
        for (part, vector) in bytemuck::cast::<_, [__m128i; 4]>(*from).into_iter().enumerate() {
            // SAFETY: within `to`; the rest is the caller's promise.
            unsafe { _mm_stream_si128(to.as_mut_ptr().cast::<__m128i>().add(part), vector) }
        }
    }

    #[inline]
    pub(super) fn stream<'a>(pieces: impl IntoIterator<Item = (&'a [u8], &'a mut [u8])>) {
        let _fence = Fence;
        for (from, to) in pieces {
            assert_eq!(from.len(), to.len());
            // Only whole cache lines gain.
            let head = to.as_ptr().align_offset(64).min(to.len());
            let ((from_head, from), (to_head, to)) = (from.split_at(head), to.split_at_mut(head));
            let ((from_lines, from_tail), (to_lines, to_tail)) =
                (from.as_chunks::<64>(), to.as_chunks_mut::<64>());
            // Two streams at once keep more reads in flight than one.
            let (front, back) = to_lines.split_at_mut(from_lines.len() / 2);
            for (line, from) in from_lines[front.len()..].iter().enumerate() {
                // SAFETY: the lines are aligned, and stay borrowed until after the fence.
                unsafe {
                    stream_line(from, &mut back[line]);
                    if let Some(to) = front.get_mut(line) {
                        stream_line(&from_lines[line], to);
                    }
                }
            }
            if head + to_tail.len() > 0 {
                to_head.copy_from_slice(from_head);
                to_tail.copy_from_slice(from_tail);
            }
        }
    }
}

#[test]
fn streams_any_length_at_any_alignment() {
    let from: Vec<u8> = (1..=255).collect();
    for (start, len) in (0..70).flat_map(|start| (0..200).map(move |len| (start, len))) {
        let (mut to, mut expected) = ([0; 300], [0; 300]);
        Copier::for_output(usize::MAX).copy([(&from[3..][..len], &mut to[start..][..len])]);
        expected[start..][..len].copy_from_slice(&from[3..][..len]);
        assert_eq!(to, expected);
    }
}
