//! The search for the messages of a batch that a database refuses.
//!
//! Spans of messages halve after a failure and double after two successes. So a lone bad message costs a logarithmic
//! number of tries, and a run of bad ones one try each.

use std::ops::Range;

use crate::Error;
use crate::table::Batch;

/// The position and the rows of each of some consecutive messages.
pub(super) type Span = [(usize, Range<usize>)];

pub(super) struct Spans<'a> {
    pub refused: Vec<(usize, Error)>,
    rest: &'a Span,
    length: usize,
    max_length: usize,
    last_passed: bool,
}

impl<'a> Spans<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let max_length = if batch.layout.can_roll_back { batch.accepted.len().div_ceil(2) } else { 1 };
        Self {
            refused: Vec::new(),
            rest: &batch.accepted,
            length: max_length,
            max_length,
            last_passed: false,
        }
    }

    /// The span to try, after which [`Self::pass`] or [`Self::fail`] must be called.
    pub fn next(&mut self) -> Option<&'a Span> {
        self.length = self.length.min(self.rest.len()).max(1);
        self.rest.get(..self.length)
    }

    pub fn pass(&mut self) {
        self.rest = &self.rest[self.length..];
        self.length =
            if self.last_passed { self.max_length.min(self.length * 2) } else { self.length.div_ceil(2) };
        self.last_passed = true;
    }

    pub fn fail(&mut self, error: Error) {
        if self.length == 1 {
            self.refused.push((self.rest[0].0, error.into_refusal()));
            self.rest = &self.rest[1..];
        }
        self.length /= 2;
        self.last_passed = false;
    }

    pub fn refuse_rest(&mut self, error: &Error) {
        self.refused.extend(self.rest.iter().map(|(position, _)| (*position, error.clone())));
        self.rest = &[];
    }
}
