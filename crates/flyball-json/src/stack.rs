//! Guards that keep recursion over deep values from overflowing the stack.

const RED_ZONE: usize = 128 * 1024;
const SEGMENT: usize = 2 * 1024 * 1024;

/// Runs one level of a recursion, on a new stack segment if the current one is nearly used up.
///
/// An expression can build a value of any depth, so every recursion over values goes through here.
#[inline]
pub fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(RED_ZONE, SEGMENT, level)
}

/// Drops a container on a new stack segment if dropping it here might overflow the stack.
#[inline]
pub(crate) fn drop_deep<T: Default>(container: &mut T) {
    #[cold]
    fn drop_on_new_segment<T: Default>(container: &mut T) {
        stacker::grow(SEGMENT, || drop(std::mem::take(container)));
    }

    if stacker::remaining_stack().is_some_and(|left| left < RED_ZONE) {
        drop_on_new_segment(container);
    }
}

/// Like [`with_stack`] for a recursion that knows its depth, and free for shallow values.
#[inline(always)]
pub(crate) fn every_few_levels<T>(depth: usize, level: impl FnOnce() -> T) -> T {
    if depth % 8 == 7 { with_stack(level) } else { level() }
}
