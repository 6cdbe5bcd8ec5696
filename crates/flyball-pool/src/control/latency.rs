//! The latency at one level, and how two of them compare.
//!
//! Where a few attempts take most of the time, a mean depends on luck, and on how long one has waited for it. The quick
//! attempts show a change far sooner, but not whether it adds to all durations, as a queue does, or multiplies them.
//! So a comparison weighs the two.

use super::Seconds;
use super::jitter::{Multiplying, Tail};

/// How far a latency may have moved between two measurements.
const DRIFT: f64 = 0.03;

/// How far the share of a change that multiplies may have moved between two measurements.
const SHARE_DRIFT: f64 = 0.02;

/// The quick attempts never move a comparison further than this many errors from that of the means.
const MAX_PULL: f64 = 3.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Latency {
    pub mean: Estimate,
    /// The usual duration of the quick attempts. None until one has finished.
    pub quick: Option<Estimate>,
    /// How many attempts it rests on, and for how long they were watched.
    pub count: f64,
    pub span: Seconds,
    /// As it was known then.
    pub tail: Tail,
}

/// A positive quantity.
#[derive(Debug, Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    /// The standard error, as a share of the value.
    pub error: f64,
}

/// What a change in the quick attempts means for the mean, in logarithms of ratios.
struct QuickChange {
    if_added: f64,
    more_if_multiplied: f64,
    error: f64,
}

impl Estimate {
    /// The value less the given number of standard errors.
    pub fn at_least(self, errors: f64) -> f64 {
        self.value * (-errors * self.error).exp()
    }

    fn over(self, other: Self) -> Self {
        Self { value: self.value / other.value, error: self.error.hypot(other.error) }
    }

    fn updated(self, later: Self) -> Self {
        let weight = self.error.hypot(DRIFT).powi(-2);
        let later_weight = later.error.powi(-2);
        let total = weight + later_weight;
        Self {
            value: (self.value * weight + later.value * later_weight) / total,
            error: total.sqrt().recip(),
        }
    }
}

impl Latency {
    /// The ratio of the true means.
    pub fn over(self, other: Self) -> Estimate {
        let tail = self.tail.later(other.tail);
        if !tail.is_heavy {
            return self.mean.over(other.mean);
        }
        let of_means = self.mean_given(tail).over(other.mean_given(tail));
        let Some(QuickChange { if_added, more_if_multiplied, error }) = self.quick_change(other, tail) else {
            return of_means;
        };
        let expected = if_added + tail.multiplying.share * more_if_multiplied;
        let expected_error = error.hypot(tail.multiplying.error * more_if_multiplied);

        let trust = of_means.error.powi(2) / (of_means.error.powi(2) + expected_error.powi(2));
        let max_pull = MAX_PULL * of_means.error;
        let pull = (trust * (expected - of_means.value.ln())).clamp(-max_pull, max_pull);
        Estimate { value: of_means.value * pull.exp(), error: expected_error * trust.sqrt() }
    }

    fn quick_change(self, other: Self, tail: Tail) -> Option<QuickChange> {
        let (quick, other_quick) = self.quick.zip(other.quick)?;
        let ratio = quick.over(other_quick);
        let if_added = ((quick.value + tail.excess) / (other_quick.value + tail.excess)).ln();
        Some(QuickChange { if_added, more_if_multiplied: ratio.value.ln() - if_added, error: ratio.error })
    }

    /// What this measurement and the one `before` add to the knowledge of how changes reach the slow attempts.
    pub fn multiplying_since(self, before: Self) -> Multiplying {
        let known = self.tail.multiplying;
        let Some(change) = self.quick_change(before, self.tail).filter(|_| self.tail.is_heavy) else {
            return known;
        };
        let of_means = self.mean_given(self.tail).over(before.mean_given(self.tail));
        let surprise = of_means.value.ln() - change.if_added - known.share * change.more_if_multiplied;
        // One step of a Kalman filter.
        let variance = known.error.powi(2) + SHARE_DRIFT.powi(2);
        let noise = of_means.error.powi(2) + change.error.powi(2);
        let gain =
            variance * change.more_if_multiplied / (variance * change.more_if_multiplied.powi(2) + noise);
        Multiplying {
            share: (known.share + gain * surprise).clamp(0.0, 1.0),
            error: (variance * (1.0 - gain * change.more_if_multiplied))
                .sqrt()
                .min(Multiplying::default().error),
        }
    }

    /// The mean, with the error that it has in the light of `tail`.
    fn mean_given(self, tail: Tail) -> Estimate {
        let by_luck = (tail.relative_variance / self.count).sqrt().max(self.mean.error);
        // The slow attempts of a short window are missing from it.
        let unseen = (tail.duration / self.span - 0.7).clamp(0.0, 2.0);
        Estimate { error: by_luck.hypot(unseen), ..self.mean }
    }

    /// The ratio to `other`, less the given number of standard errors.
    pub fn times_at_least(self, other: Self, errors: f64) -> f64 {
        self.over(other).at_least(errors)
    }

    /// Whether the tail is heavy, and the quick attempts surely take `factor` times as long as those of `other`.
    pub fn has_quick_attempts_slower(self, other: Self, factor: f64) -> bool {
        let ratio = self.quick.zip(other.quick).map(|(quick, other)| quick.over(other));
        self.tail.is_heavy && ratio.is_some_and(|ratio| ratio.at_least(2.0) > factor)
    }

    /// The logarithm of how far it has surely moved. A pause of the service, which delays only a few attempts, is no move.
    pub fn shift_from(self, before: Self) -> f64 {
        let sure = |ratio: Estimate| (ratio.value.ln().abs() - 2.0 * ratio.error).max(0.0);
        let of_quick =
            self.quick.zip(before.quick).map(|(quick, before)| quick.over(before).value.ln().abs());
        sure(self.over(before)).min(of_quick.unwrap_or(f64::INFINITY))
    }

    /// What it is once waiting has made it `factor` times as long.
    pub fn inflated(self, factor: f64) -> Self {
        let excess = if self.tail.is_heavy { self.tail.excess } else { 0.0 };
        let inflate = |quick: Estimate| Estimate { value: (quick.value + excess) * factor - excess, ..quick };
        Self {
            mean: Estimate { value: self.mean.value * factor, ..self.mean },
            quick: self.quick.map(inflate),
            ..self
        }
    }

    /// Takes in a later measurement of the same thing, weighing each by its precision.
    pub fn updated(self, later: Self) -> Self {
        let tail = later.tail;
        let mean = if tail.is_heavy {
            self.mean_given(tail).updated(later.mean_given(tail))
        } else {
            self.mean.updated(later.mean)
        };
        let quick = self.quick.zip(later.quick).map(|(quick, later)| quick.updated(later));
        Self {
            mean,
            quick: quick.or(later.quick),
            count: self.count + later.count,
            span: self.span.max(later.span),
            tail,
        }
    }
}
