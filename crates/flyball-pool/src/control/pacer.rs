//! Learns a limit on the rate, and spaces attempts to stay under it.
//!
//! A service that limits the rate refuses a level that it has just accepted, again and again. Between two such episodes
//! its allowance goes from empty to empty, so the successes in that time show the rate.

use super::Seconds;

/// Refusals this soon after the first belong to its episode.
const EPISODE: Seconds = 0.3;

/// Pacing begins with an episode that comes this soon after another, and ends when it has held nothing back for as long.
const MAX_PERIOD: Seconds = 15.0;

/// It also ends at this multiple of the rate that is reached, where it only spaces attempts that start together.
const NEEDLESS: f64 = 20.0;

/// The pace starts just under the rate seen, and is about a tenth higher after this time or these successes, whichever
/// takes longer. From there it rises faster and faster, in case the limit has gone.
const START: f64 = 0.97;
const RISE_TIME: Seconds = 4.0;
const RISE_SUCCESSES: f64 = 80.0;

/// The first rate is seen while refused work waits, and may be far too low, so it rises this much faster.
const FIRST_HASTE: f64 = 4.0;

/// A mean rate is too low if the pace was far under the limit for a time, so an episode cuts no deeper than this.
const MAX_CUT: f64 = 0.8;

/// An episode is early if it comes before the pace has risen to the rate seen. Each cuts the pace by this much more.
const EARLY_CUT: f64 = 0.92;

/// After so many, with the rate down to this share, it is clear that less does not stop the refusals.
const MAX_EARLY: u32 = 4;
const MAX_FALL: f64 = 0.7;

/// A limit on the rate shows the same rate each time. One that falls in so many late episodes in a row, to this share,
/// is a limit on something else, and pacing is not tried again for this long.
const MAX_FALLS: u32 = 3;
const MAX_SLOW_FALL: f64 = 0.9;
const BAN: Seconds = 60.0;

/// So is one that is met in so many episodes in a row with unusually many in flight: above the mean of the successes by
/// this share of it, by this many standard deviations, and by more than one.
const MAX_CROWDED: u32 = 3;
const CROWDED: (f64, f64) = (0.1, 1.6);

/// A refusal with only this share as many in flight shows that a ban was a mistake.
const FAR_FEWER: f64 = 0.7;

#[derive(Debug, Clone, Default)]
pub(super) struct Pacer {
    ban: Option<Ban>,
    /// Since the last episode began.
    period: Option<Period>,
    pace: Option<Pace>,
    next_start: Seconds,
    /// When the attempt that has waited last is due.
    waited_until: Seconds,
}

/// Refusals with about so many in flight are put down to their number.
#[derive(Debug, Clone, Copy)]
struct Ban {
    until: Seconds,
    in_flight: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct Period {
    /// The time in which there was work.
    busy: Seconds,
    successes: f64,
    refusals: f64,
    /// Sums over the successes: of how many were in flight with each, and of the squares.
    in_flight: f64,
    squared_in_flight: f64,
}

#[derive(Debug, Clone, Copy)]
struct Pace {
    seen: f64,
    haste: f64,
    /// The early episodes since the last late one.
    early: u32,
    /// The episodes since the rate last rose, and what it was then.
    falls: u32,
    top: f64,
    /// The episodes in a row that began with unusually many in flight.
    crowded: u32,
}

pub(super) enum Verdict {
    Undecided,
    Paced,
    /// This share of the attempts is refused whatever their rate.
    Chance(f64),
}

impl Pacer {
    /// Attempts a second, if they are paced.
    pub fn rate(&self) -> Option<f64> {
        let (pace, period) = self.pace.zip(self.period)?;
        let progress = pace.haste * (period.busy / RISE_TIME).min(period.successes / RISE_SUCCESSES);
        Some(pace.seen * (START + 0.06 * progress + 0.06 * progress.powi(3)))
    }

    /// Takes the next turn, and gives the time until then.
    pub fn reserve(&mut self, now: Seconds) -> Seconds {
        let Some(rate) = self.rate() else { return 0.0 };
        // A turn that was just missed is made up for.
        let start = self.next_start.max(now - 1.0 / rate);
        self.next_start = start + 1.0 / rate;
        if start > now {
            self.waited_until = start;
        }
        let is_needless = |period: Period| {
            let is_far_above = rate * period.busy > NEEDLESS * period.successes;
            period.busy > MAX_PERIOD && (is_far_above || now > self.waited_until + MAX_PERIOD)
        };
        if self.period.is_some_and(is_needless) {
            *self = Self::default();
        }
        (start - now).max(0.0)
    }

    /// Whether an attempt waits for its turn.
    pub fn is_holding_back(&self, now: Seconds) -> bool {
        now < self.waited_until
    }

    pub fn advance(&mut self, busy: Seconds) {
        if let Some(period) = &mut self.period {
            period.busy += busy;
        }
    }

    pub fn succeeded(&mut self, ahead: usize) {
        if let Some(period) = &mut self.period {
            period.successes += 1.0;
            period.in_flight += (ahead + 1) as f64;
            period.squared_in_flight += ((ahead + 1) as f64).powi(2);
        }
    }

    /// Takes a refusal that the number in flight does not explain.
    pub fn refused(&mut self, ahead: usize, now: Seconds) -> Verdict {
        if self.ban.is_some_and(|ban| ban.holds(ahead, now)) {
            return Verdict::Undecided;
        }
        self.ban = None;
        let rate = self.rate();
        let period = self.period.get_or_insert_default();
        period.refusals += 1.0;
        let Period { busy, successes, refusals, .. } = *period;
        if busy >= EPISODE && successes >= 2.0 {
            let is_crowded = period.is_unusually_many(ahead + 1);
            *period = Period::default();
            let seen = successes / busy;
            self.pace = match self.pace.zip(rate) {
                None => (busy < MAX_PERIOD).then_some(Pace {
                    seen,
                    haste: FIRST_HASTE,
                    early: 0,
                    falls: 0,
                    top: seen,
                    crowded: 0,
                }),
                Some((pace, rate)) => Some(pace.after_episode(seen, rate, is_crowded)),
            };
        }
        match self.pace {
            None => Verdict::Undecided,
            Some(pace) if pace.early >= MAX_EARLY && pace.seen < MAX_FALL * pace.top => {
                *self = Self::default();
                Verdict::Chance(refusals / (refusals + successes))
            }
            Some(pace) if pace.is_limit_on_something_else() => {
                *self = Self { ban: Some(Ban { until: now + BAN, in_flight: ahead + 1 }), ..Self::default() };
                Verdict::Undecided
            }
            Some(_) => Verdict::Paced,
        }
    }
}

impl Ban {
    fn holds(self, ahead: usize, now: Seconds) -> bool {
        now < self.until && ahead > 0 && (ahead + 1) as f64 > FAR_FEWER * self.in_flight as f64
    }
}

impl Period {
    fn is_unusually_many(&self, in_flight: usize) -> bool {
        let mean = self.in_flight / self.successes;
        let deviation = (self.squared_in_flight / self.successes - mean * mean).max(0.0).sqrt();
        in_flight as f64 - mean > (CROWDED.0 * mean).max(CROWDED.1 * deviation).max(1.2)
    }
}

impl Pace {
    fn is_limit_on_something_else(self) -> bool {
        let keeps_falling = self.early < 2 && self.falls >= MAX_FALLS && self.seen < MAX_SLOW_FALL * self.top;
        keeps_falling || self.crowded >= MAX_CROWDED
    }

    /// For an episode at this `rate`, after successes at the rate `seen`.
    fn after_episode(self, seen: f64, rate: f64, is_crowded: bool) -> Self {
        let mut seen = seen.max(MAX_CUT * rate.min(2.0 * seen));
        let early = if rate < self.seen * 1.02 { self.early + 1 } else { 0 };
        if early > 1 {
            seen = seen.min(EARLY_CUT * self.seen);
        }
        let (falls, top) = if seen < self.seen { (self.falls + 1, self.top) } else { (0, seen) };
        Self { seen, haste: 1.0, early, falls, top, crowded: if is_crowded { self.crowded + 1 } else { 0 } }
    }
}
