//! When to try a neighbour of the best level, and which. One level alone shows nothing of the curve.

use super::Seconds;

/// How far a probe goes: as a rule, and at most.
const MIN_RATIO: f64 = 1.3;
const MAX_RATIO: f64 = 1.7;

/// A probe up goes further where there may be room for much more, since staying too low by bad luck costs most.
const BOLDNESS: f64 = 0.6;
const MAX_BOLD_RATIO: f64 = 2.2;

/// The share of the throughput that the probes in one direction may cost, and the most that one is thought to lose.
const BUDGET: f64 = 0.015;
const MAX_LOSS: f64 = 0.5;

/// After a probe down, the next one down waits for at least so many times as long as it took.
const MIN_REST_DOWN: f64 = 3.0;

/// Each probe adds this to the pause before the next, up to the longest.
const PAUSE_STEP: Seconds = 0.2;
const MAX_PAUSE: Seconds = 0.3;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Probes {
    count: u32,
    up_due: Seconds,
    down_due: Seconds,
}

impl Probes {
    /// Takes in a probe that lasted for `duration`, with this loss in the logarithm of the throughput.
    pub fn ended(&mut self, was_down: bool, loss: f64, duration: Seconds, now: Seconds) {
        let rest = loss.min(MAX_LOSS) / BUDGET;
        if was_down {
            self.down_due = now + duration * rest.max(MIN_REST_DOWN);
        } else {
            self.up_due = now + duration * rest.max(1.0);
        }
        let paused_until = now + (PAUSE_STEP * f64::from(self.count.saturating_sub(1))).min(MAX_PAUSE);
        self.up_due = self.up_due.max(paused_until);
        self.down_due = self.down_due.max(paused_until);
    }

    /// The level to try now, if any, where latencies have this relative `error`. Up and down take turns.
    pub fn next(&mut self, choice: Choice, error: f64, now: Seconds) -> Option<f64> {
        let may_go_up = choice.can_go_up && now >= self.up_due;
        let may_go_down = choice.can_go_down && now >= self.down_due;
        if !may_go_up && !may_go_down {
            return None;
        }
        let is_down = may_go_down && (!may_go_up || self.count.is_multiple_of(2) == choice.is_down_first);
        self.count = self.count.wrapping_add(1);
        // A step too small to stand out from the noise would tell nothing.
        let ratio = (0.9 * error).exp().clamp(MIN_RATIO, MAX_RATIO);
        let level = choice.level;
        if is_down {
            return Some((level / ratio).min(level - 1.0));
        }
        let bold_ratio = (BOLDNESS * choice.highest_slope).exp().min(MAX_BOLD_RATIO);
        Some((level * ratio.max(bold_ratio)).max(level + 1.0))
    }
}

/// Where a probe may go from `level`.
pub(super) struct Choice {
    pub level: f64,
    pub can_go_up: bool,
    pub can_go_down: bool,
    pub is_down_first: bool,
    /// The steepest that the slope may well be, some way above the level.
    pub highest_slope: f64,
}
