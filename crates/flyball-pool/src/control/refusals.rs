//! What refusals say about the level.
//!
//! A service that is full stops refusing when it is asked less. One that is flaky does not, and backing away
//! from it would end at level 1 for nothing.

use super::Seconds;

/// This many refusals with no success between them are no accident.
const RUN: u32 = 3;

/// A level that was refused is tried again only after this many successes for each refusal.
const SUCCESSES_PER_REFUSAL: f64 = 30.0;

/// The most refusals to make up for: of those that lowered the level, and with their retries.
const MAX_OWED: f64 = 2.0;
const MAX_OWED_WITH_RETRIES: f64 = 60.0;

/// A refusal is lone if at least this many successes came since the last.
const LONE_GAP: u32 = 3;

/// After this many lone refusals, each cuts the level by `TEST_CUT`, to see sooner whether that stops them.
const SUSPICIOUS: u32 = 3;
const TEST_CUT: f64 = 0.9;

/// Lone refusals are chance if there are this many, and the number in flight has fallen to this share.
const CONVINCING: u32 = 6;
const CONVINCING_FALL: f64 = 0.7;

/// A higher share of refusals than this is never put down to chance.
const LIKELIEST_CHANCE: f64 = 0.16;

/// How many times the chance rate is let pass, at most how many for each attempt and in one burst, and for
/// how long before the test is repeated.
const MARGIN: f64 = 2.5;
const MAX_EXCUSED: f64 = 0.25;
const EXCUSED_BURST: f64 = 6.0;
const EXCUSED_FOR: Seconds = 60.0;

pub(super) enum Verdict {
    Ignore,
    /// The refusal was lone, and may mean nothing.
    Trim(usize),
    LowerTo(usize),
    /// The refusals were chance, and the cuts from this level needless.
    Restore(usize),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Refusals {
    in_a_row: u32,
    /// How many were ahead of the last attempt that lowered the level.
    last_ahead: usize,
    successes_since: u32,
    owed: f64,
    streak: Option<Streak>,
    allowance: Allowance,
}

/// Mostly lone refusals that have kept coming while the level fell.
#[derive(Debug, Clone)]
struct Streak {
    first_level: usize,
    first_ahead: usize,
    /// Lone refusals less the others.
    score: u32,
    refusals: f64,
    successes: f64,
}

/// A token bucket of refusals to let pass, filled by attempts.
#[derive(Debug, Clone, Default)]
struct Allowance {
    per_attempt: f64,
    tokens: f64,
    until: Seconds,
}

impl Refusals {
    pub fn started(&mut self, level: usize) {
        let Allowance { per_attempt, tokens, .. } = &mut self.allowance;
        *tokens = (*tokens + *per_attempt).min(EXCUSED_BURST + *per_attempt * level as f64);
    }

    pub fn succeeded(&mut self) {
        self.in_a_row = 0;
        self.successes_since = self.successes_since.saturating_add(1);
        self.owed = (self.owed - 1.0 / SUCCESSES_PER_REFUSAL).max(0.0);
    }

    /// Judges the refusal of an attempt that had `ahead` others in flight before it.
    pub fn judge(&mut self, level: usize, ahead: usize, now: Seconds) -> Verdict {
        if now < self.allowance.until && self.allowance.tokens >= 1.0 {
            self.allowance.tokens -= 1.0;
            return Verdict::Ignore;
        }
        self.in_a_row = self.in_a_row.saturating_add(1);
        let gap = std::mem::take(&mut self.successes_since);
        // The level is already too low to send such an attempt, so this is an old one or a retry.
        if ahead >= level {
            self.owed = (self.owed + 1.0).min(MAX_OWED_WITH_RETRIES);
            return Verdict::Ignore;
        }
        // A refusal with none ahead is an outage, not a limit, and must not delay the recovery.
        self.owed = if ahead == 0 { 0.0 } else { self.owed.max((self.owed + 1.0).min(MAX_OWED)) };
        let last_ahead = std::mem::replace(&mut self.last_ahead, ahead);
        // Chance follows the level down, step by step. A limit stays where it is, or jumps.
        if 2 * ahead + 2 < last_ahead {
            self.streak = None;
        }
        if self.in_a_row >= RUN || ahead == last_ahead && ahead + 1 < level {
            self.streak = None;
            return Verdict::LowerTo(ahead);
        }
        self.extend_streak(level, ahead, gap, now)
    }

    fn extend_streak(&mut self, level: usize, ahead: usize, gap: u32, now: Seconds) -> Verdict {
        let ongoing = |streak: &Streak| streak.score > 0 && (ahead < streak.first_ahead || level <= 2);
        let fresh =
            Streak { first_level: level, first_ahead: ahead, score: 0, refusals: 0.0, successes: 0.0 };
        let streak = self.streak.insert(self.streak.clone().filter(ongoing).unwrap_or(fresh));
        streak.refusals += 1.0;
        streak.successes += f64::from(gap);
        // No service is full of one call, so a refusal with none ahead counts for more.
        let weight = if ahead == 0 { 3 } else { 1 };
        streak.score = if gap >= LONE_GAP { streak.score + weight } else { streak.score.saturating_sub(1) };
        let share = streak.refusals / (streak.refusals + streak.successes);
        if streak.score >= CONVINCING
            && share < LIKELIEST_CHANCE
            && ahead as f64 <= CONVINCING_FALL * streak.first_ahead as f64
        {
            let per_attempt = (MARGIN * share).min(MAX_EXCUSED);
            let verdict = Verdict::Restore(streak.first_level);
            let allowance = Allowance { per_attempt, tokens: EXCUSED_BURST, until: now + EXCUSED_FOR };
            *self = Self { allowance, ..Self::default() };
            verdict
        } else if gap < LONE_GAP {
            Verdict::LowerTo(ahead)
        } else {
            let cut = if streak.score >= SUSPICIOUS { (level as f64 * TEST_CUT) as usize } else { level - 1 };
            let low_enough = (CONVINCING_FALL * streak.first_ahead as f64) as usize + 1;
            Verdict::Trim(cut.max(low_enough).min(level))
        }
    }

    pub fn are_made_up_for(&self) -> bool {
        self.owed == 0.0
    }
}
