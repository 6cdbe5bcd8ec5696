//! Keeps the level just under one that was refused, and tries that again now and then.

use super::Seconds;
use super::refusals::Refusals;

/// The pause before a refused level is tried again. The try may idle one slot while it backs off, so with
/// few slots the pause is longer: this many seconds, shared between them.
const MIN_PAUSE: Seconds = 1.0;
const MAX_PAUSE: Seconds = 4.0;
const PAUSE_SHARED: Seconds = 12.0;

/// The longest that a try is put off to make up for many refusals, once they have stopped.
const MAX_REPAYMENT: Seconds = 3.0;

/// The first step past the cap. Each step's ratio is the previous one to this power, and at this ratio the cap is gone.
const FIRST_RATIO: f64 = 1.03;
const ACCELERATION: i32 = 4;
const LAST_RATIO: f64 = 3.5;

#[derive(Debug, Clone, Copy)]
pub(super) struct Cap {
    pub level: usize,
    until: Seconds,
    ratio: f64,
}

impl Cap {
    /// A service that refuses an attempt which `is_alone` is down, and may be back at any moment.
    pub fn new(level: usize, is_alone: bool, now: Seconds) -> Self {
        let pause =
            if is_alone { MIN_PAUSE } else { (PAUSE_SHARED / level as f64).clamp(MIN_PAUSE, MAX_PAUSE) };
        Self { level, until: now + pause, ratio: FIRST_RATIO }
    }

    /// Whether more may be tried, after a window that had at most `peak` in flight.
    pub fn is_due(&self, peak: usize, refusals: &Refusals, now: Seconds) -> bool {
        // While refused work backs off, its slots are empty and the level is untested.
        let due = if peak >= self.level { self.until } else { self.until + MAX_PAUSE };
        now >= due && (refusals.is_debt_paid() || (now > due + MAX_REPAYMENT && refusals.have_stopped()))
    }

    pub fn is_untried(&self) -> bool {
        self.ratio == FIRST_RATIO
    }

    /// The next level to try, and the cap that is left then.
    pub fn raised(self) -> (usize, Option<Self>) {
        let level = ((self.level as f64 * self.ratio).round() as usize).max(self.level + 1);
        let ratio = self.ratio.powi(ACCELERATION);
        (level, (ratio <= LAST_RATIO).then_some(Self { level, ratio, ..self }))
    }
}
