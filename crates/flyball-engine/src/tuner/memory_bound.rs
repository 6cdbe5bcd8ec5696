//! Works out how many calls fit in memory, from what has gone while calls were in flight.
//!
//! All that has gone is put down to the calls. If something else has taken it, the bound grows with the level, and only
//! slows its rise.

use std::time::Instant;

use crate::memory::Memory;

/// What is kept free: this part of all memory, within these bytes and half of what there was to begin with.
const RESERVE_PART: usize = 4;
const MAX_RESERVE: usize = 1 << 30;

/// The seconds in which a peak loses half of its weight.
const HALF_LIFE: f64 = 3.0;

#[derive(Default)]
pub(super) struct MemoryBound {
    /// What would be available with no call in flight.
    idle_available: usize,
    /// Peaks, because a call may need most of its memory only for a moment, and the allocator gives memory back late.
    peak_bytes: f64,
    peak_calls: f64,
    updated: Option<Instant>,
}

impl MemoryBound {
    pub fn note_in_flight(&mut self, calls: usize) {
        self.peak_calls = self.peak_calls.max(calls as f64);
    }

    /// Takes in a reading, and gives the calls that fit.
    pub fn update(&mut self, memory: Memory, in_flight: usize, now: Instant) -> usize {
        let elapsed = now - self.updated.replace(now).unwrap_or(now);
        let decay = 0.5_f64.powf(elapsed.as_secs_f64() / HALF_LIFE);
        self.peak_calls = (decay * self.peak_calls).max(in_flight as f64).max(1.0);
        self.idle_available = self.idle_available.max(memory.available);
        self.peak_bytes = (decay * self.peak_bytes).max((self.idle_available - memory.available) as f64);

        let reserve = (memory.total / RESERVE_PART).min(MAX_RESERVE).min(self.idle_available / 2);
        let allowed = (self.idle_available - reserve) as f64;
        let calls = self.peak_calls * allowed / self.peak_bytes.max(1.0);
        // One call is all that is left, so what is still missing has gone elsewhere.
        if calls < 2.0 && self.peak_calls == 1.0 {
            self.idle_available = memory.available + (self.idle_available - memory.available) / 2;
        }
        calls as usize
    }
}
