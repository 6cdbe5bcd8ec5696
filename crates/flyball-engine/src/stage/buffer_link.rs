//! How the stages behind a buffer tell it which messages it need not keep.
//!
//! A step behind a buffer may be stuck for hours. Its messages are safe in the buffer, so barriers need not wait for them.

use std::sync::Arc;

use crate::step::Backlog;

/// What the reader of a buffer, and the stages that only its messages reach, know of it.
#[derive(Clone)]
pub(crate) struct BufferLink {
    pub backlog: Arc<dyn Backlog>,
    pub consumption: Consumption,
}

/// When a message counts as consumed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Consumption {
    /// When all that has come of it is done. No later step has state, so barriers do not enter them at all.
    Done,
    /// When its results have left the buffered step. Barriers start at that step's output.
    Left,
    /// When it has been read. Barriers start at the reader, as at any source.
    Read,
}
