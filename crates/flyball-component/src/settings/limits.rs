use std::num::{NonZeroU64, NonZeroUsize};

use flyball_engine::Memory;
use serde::Deserialize;

use super::Size;

const DEFAULT_RECORD_BYTES: usize = 256 << 20;
const DEFAULT_RESPONSE_BYTES: usize = 64 << 20;
const DEFAULT_REQUEST_BYTES: usize = 16 << 20;
const DEFAULT_HELD_BYTES: usize = 1 << 30;

/// The `limits` of a settings file. Each that is left out has its default, which is lower in a small container.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Limits {
    record: Option<Size>,
    response: Option<Size>,
    request: Option<Size>,
    held: Option<Size>,
    steps: Option<NonZeroU64>,
    memory: Option<Size>,
    depth: Option<NonZeroUsize>,
}

impl Limits {
    /// The most bytes in one record of a file.
    pub fn record(&self) -> usize {
        size_or(self.record, DEFAULT_RECORD_BYTES, 4)
    }

    /// The most bytes in the answer to a call, or in each output of a program.
    pub fn response(&self) -> usize {
        size_or(self.response, DEFAULT_RESPONSE_BYTES, 4)
    }

    /// The most bytes in the body of a request that comes in.
    pub fn request(&self) -> usize {
        size_or(self.request, DEFAULT_REQUEST_BYTES, 4)
    }

    /// The most bytes that one step remembers.
    pub fn held(&self) -> usize {
        size_or(self.held, DEFAULT_HELD_BYTES, 3)
    }

    /// The limits of one run of an expression.
    pub fn of_expressions(&self) -> flyball_jq::Limits {
        let mut limits = flyball_jq::Limits::default();
        limits.steps = self.steps.map_or(limits.steps, NonZeroU64::get);
        limits.memory = size_or(self.memory, limits.memory, 3);
        limits.depth = self.depth.map_or(limits.depth, NonZeroUsize::get);
        limits
    }
}

/// The `given` size, or else the `default`, but no more than one of so many `parts` of the container's memory.
fn size_or(given: Option<Size>, default: usize, parts: usize) -> usize {
    given.map_or_else(|| default.min(Memory::container_limit() / parts), |size| size.0)
}
