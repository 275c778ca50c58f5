//! Bounds on a template's time, memory and depth.
//!
//! A rendering stays on one thread and never starts another, so the thread keeps its accounts. That
//! lets a value give its memory back when it is dropped.

use std::cell::Cell;

use super::{Result, fail};

pub(super) const MAX_SOURCE_MIB: usize = 2;
/// Of distinct variables in a template. It bounds the size of a frame.
pub(super) const MAX_NAMES: usize = 10_000;
/// Of tags and brackets in a template's source.
pub(super) const MAX_NESTING: usize = 100;
/// Python compiles no more loops inside one another.
pub(super) const MAX_NESTED_LOOPS: usize = 20;
/// Python's default recursion limit ends a template at about this depth.
pub(super) const MAX_CALL_DEPTH: usize = 200;
/// Of lists and dicts. serde_json reads 128 levels.
pub(super) const MAX_VALUE_DEPTH: usize = 150;
pub(super) const MAX_ARGUMENTS: usize = 1_000;
/// Of calls, tags and expressions together, while a template runs.
const MAX_DEPTH: usize = 4_000;

const BASE_STEPS: usize = 20_000_000;
const STEPS_PER_CHAT_BYTE: usize = 1_000;
const MAX_STEPS: usize = 1_000_000_000;
const BASE_MEMORY: usize = 128 << 20;
const MEMORY_PER_CHAT_BYTE: usize = 32;

thread_local! {
    static STEPS_LEFT: Cell<usize> = const { Cell::new(0) };
    static MEMORY_LEFT: Cell<usize> = const { Cell::new(0) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn reset() {
    STEPS_LEFT.set(BASE_STEPS);
    MEMORY_LEFT.set(BASE_MEMORY);
    DEPTH.set(0);
}

/// A longer chat may take more.
#[inline]
pub(super) fn allow_for(chat_bytes: usize) {
    let steps = chat_bytes.saturating_mul(STEPS_PER_CHAT_BYTE);
    STEPS_LEFT.set(STEPS_LEFT.get().saturating_add(steps).min(MAX_STEPS));
    let memory = chat_bytes.saturating_mul(MEMORY_PER_CHAT_BYTE);
    MEMORY_LEFT.set(MEMORY_LEFT.get().saturating_add(memory));
}

/// A step is about the time of one operator. Once this has failed, it always fails.
#[inline]
pub(super) fn spend(steps: usize) -> Result<()> {
    let left = STEPS_LEFT.get().saturating_sub(steps);
    STEPS_LEFT.set(left);
    if left == 0 {
        fail!("it takes more steps than the limit for a chat of this size");
    }
    Ok(())
}

/// For work on each character of a text.
pub(super) fn scan(text: &str) -> Result<()> {
    spend(1 + text.len() / 8)
}

/// For work at the speed of copying memory.
#[inline]
pub(super) fn skim(bytes: usize) -> Result<()> {
    spend(1 + bytes / 128)
}

/// Memory that counts towards the limit until this is dropped.
#[derive(Default)]
pub(super) struct Memory(usize);

impl Memory {
    pub(super) fn take(bytes: usize) -> Result<Self> {
        let mut memory = Self(0);
        memory.grow(bytes)?;
        Ok(memory)
    }

    #[inline]
    pub(super) fn grow(&mut self, bytes: usize) -> Result<()> {
        let Some(left) = MEMORY_LEFT.get().checked_sub(bytes) else {
            fail!("it takes more memory than the limit for a chat of this size");
        };
        MEMORY_LEFT.set(left);
        self.0 += bytes;
        skim(bytes)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        MEMORY_LEFT.set(MEMORY_LEFT.get().saturating_add(self.0));
    }
}

/// Runs one level of a recursion. It has stack enough to walk a value of the greatest depth, however
/// little the calling thread has.
#[inline]
pub(super) fn deeper<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let depth = DEPTH.get();
    if depth == MAX_DEPTH {
        fail!("it recurses past the limit of {MAX_DEPTH} levels");
    }
    DEPTH.set(depth + 1);
    // The margin also covers the levels until the next check.
    let result = if depth.is_multiple_of(8) {
        stacker::maybe_grow(768 << 10, 4 << 20, work)
    } else {
        work()
    };
    DEPTH.set(depth);
    result
}

/// The depth of a value that holds others, given theirs.
#[inline]
pub(super) fn depth_around(inner: usize) -> Result<usize> {
    if inner >= MAX_VALUE_DEPTH {
        fail!("a value is nested past the limit of {MAX_VALUE_DEPTH} levels");
    }
    Ok(inner + 1)
}

pub(super) fn check_arguments(count: usize) -> Result<()> {
    if count > MAX_ARGUMENTS {
        fail!("a call has more than the limit of {MAX_ARGUMENTS} arguments");
    }
    Ok(())
}
