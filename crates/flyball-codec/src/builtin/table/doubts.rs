//! Warnings about what a table's rows look like. Each kind is given once for an input, by whichever thread meets it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use crate::format::Warn;

#[derive(Clone, Copy)]
pub(in crate::builtin) enum Doubt {
    RepeatedHeader,
    ReorderedHeader,
    ExtraCell,
    Comment,
    Quote,
    Century,
    DateOrder,
    #[cfg(feature = "xlsx")]
    MergedCells,
}

#[derive(Clone)]
pub(in crate::builtin) struct Doubts {
    warn: Warn,
    /// A bit for each kind.
    warned: Arc<AtomicU16>,
}

impl Doubts {
    pub fn new(warn: Warn) -> Self {
        Self { warn, warned: Arc::default() }
    }

    pub fn has_warned(&self, doubt: Doubt) -> bool {
        self.warned.load(Relaxed) & (1 << doubt as u8) != 0
    }

    #[cold]
    pub fn warn(&self, doubt: Doubt, text: impl FnOnce() -> String) {
        let bit = 1 << doubt as u8;
        if !self.has_warned(doubt) && self.warned.fetch_or(bit, Relaxed) & bit == 0 {
            (self.warn)(&text());
        }
    }
}
