//! Guards that keep recursion over deep values from overflowing the stack.

use std::cell::Cell;

const RED_ZONE: usize = 128 * 1024;
const SEGMENT: usize = 2 * 1024 * 1024;

/// Runs one level of a recursion, on a new stack segment if the current one is nearly used up.
///
/// An expression can build a value of any depth, so every recursion over values goes through here.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE, SEGMENT, level)
}

/// Like [`with_stack`] for the recursion of dropping, which cannot pass its depth on.
#[inline]
pub(crate) fn drop_nested(level: impl FnOnce()) {
    thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });
    let depth = DEPTH.replace(DEPTH.get() + 1);
    every_few_levels(depth, level);
    DEPTH.set(depth);
}

/// Like [`with_stack`] for a recursion that knows its depth, and free for shallow values.
#[inline(always)]
pub(crate) fn every_few_levels<T>(depth: usize, level: impl FnOnce() -> T) -> T {
    if depth % 8 == 7 { with_stack(level) } else { level() }
}
