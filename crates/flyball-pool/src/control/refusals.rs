//! What refusals say about the level.
//!
//! A service that is full stops refusing when it is asked less. One that is flaky does not, and backing away
//! from it would end at level 1 for nothing.

use super::Seconds;

/// This many refusals with no success between them are no accident.
const MAX_IN_A_ROW: u32 = 3;

/// A level that was refused is tried again only after this many successes for each refusal.
const SUCCESSES_PER_REFUSAL: f64 = 30.0;

/// The most refusals to make up for: of those that lowered the level, and with their retries.
const MAX_DEBT: f64 = 2.0;
const MAX_DEBT_WITH_RETRIES: f64 = 60.0;

/// A refusal is isolated if at least this many successes came since the last.
const ISOLATED_GAP: u32 = 3;

/// After this many isolated refusals, each cuts the level by `TEST_CUT`, to see sooner whether that stops
/// them.
const TEST_SCORE: u32 = 3;
const TEST_CUT: f64 = 0.9;

/// Isolated refusals are chance if there are this many, and the number in flight has fallen to this share.
const CHANCE_SCORE: u32 = 6;
const CHANCE_FALL: f64 = 0.7;

/// A higher share of refusals than this is never put down to chance.
const MAX_CHANCE_SHARE: f64 = 0.16;

/// How many times the chance rate is tolerated, at most how many for each attempt and in one burst, and for
/// how long before the test is repeated.
const MARGIN: f64 = 2.5;
const MAX_TOLERATED: f64 = 0.25;
const TOLERATED_BURST: f64 = 6.0;
const TOLERATED_FOR: Seconds = 60.0;

/// Refusals of what has been accepted before do not count while there are this few for each attempt, and in one burst.
const RARE_SHARE: f64 = 0.06;
const RARE_BURST: f64 = 4.0;

/// The successes that show that the service takes a number at once: so many for each of that number, up to a most.
/// A small allowance runs out before it has given more.
const PROOF_PER_ATTEMPT: usize = 2;
const MAX_PROOF: usize = 12;

pub(super) enum Response {
    Ignore,
    /// The refusal was isolated, and may mean nothing.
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
    debt: f64,
    streak: Option<Streak>,
    tolerated: TokenBucket,
    accepted: Accepted,
    /// The refusals that were too rare to count, less what the attempts since have made up for.
    rare_debt: f64,
}

/// Mostly isolated refusals that have kept coming while the level fell.
#[derive(Debug, Clone)]
struct Streak {
    first_level: usize,
    first_ahead: usize,
    /// Isolated refusals less the others.
    score: u32,
    refusals: f64,
    successes: f64,
}

/// How many the service takes at once.
#[derive(Debug, Clone, Default)]
struct Accepted {
    proven: usize,
    /// The successes with more than that in flight, and the fewest that were in flight with any of them.
    successes: usize,
    candidate: usize,
}

impl Accepted {
    /// One success proves little, since some of those that we count as in flight are on their way.
    fn add(&mut self, ahead: usize) {
        if ahead < self.proven {
            return;
        }
        self.candidate = if self.successes == 0 { ahead + 1 } else { self.candidate.min(ahead + 1) };
        self.successes += 1;
        if self.successes >= (PROOF_PER_ATTEMPT * self.candidate).min(MAX_PROOF) {
            *self = Self { proven: self.candidate, ..Self::default() };
        }
    }

    fn forget_from(&mut self, ahead: usize) {
        *self = Self { proven: self.proven.min(ahead.max(1)), ..Self::default() };
    }
}

/// A token bucket of refusals to tolerate, filled by attempts.
#[derive(Debug, Clone, Default)]
struct TokenBucket {
    per_attempt: f64,
    tokens: f64,
    until: Seconds,
}

impl Refusals {
    pub fn started(&mut self, level: usize) {
        // Refusals come before the successes that started with them, so a wave of attempts has its share in advance.
        self.rare_debt = (self.rare_debt - RARE_SHARE).max(-RARE_SHARE * level as f64);
        let TokenBucket { per_attempt, tokens, .. } = &mut self.tolerated;
        *tokens = (*tokens + *per_attempt).min(TOLERATED_BURST + *per_attempt * level as f64);
    }

    pub fn succeeded(&mut self, ahead: usize) {
        self.accepted.add(ahead);
        self.in_a_row = 0;
        self.successes_since = self.successes_since.saturating_add(1);
        self.debt = (self.debt - 1.0 / SUCCESSES_PER_REFUSAL).max(0.0);
    }

    /// Whether the refusal of an attempt that had `ahead` others in flight before it is put down to chance.
    pub fn tolerates(&mut self, ahead: usize, expects_limit: bool, now: Seconds) -> bool {
        if !self.has_accepted(ahead) {
            self.accepted.successes = 0;
        }
        if now < self.tolerated.until && self.tolerated.tokens >= 1.0 {
            self.tolerated.tokens -= 1.0;
        } else if (ahead == 0 || !expects_limit || self.has_accepted(ahead))
            && self.rare_debt <= RARE_BURST - 1.0
        {
            self.rare_debt += 1.0;
        } else {
            // This is more than chance explains, so the limit may have been mistaken for it.
            self.tolerated = TokenBucket::default();
            return false;
        }
        true
    }

    pub fn may_be_rate_limited(&self, ahead: usize, now: Seconds) -> bool {
        // The more are in flight, the more they overtake each other, so that one with few ahead finds the service full.
        let margin = ahead * ahead.min(32) / 96;
        now >= self.tolerated.until && (ahead == 0 || self.has_accepted(ahead + margin))
    }

    pub fn tolerate(&mut self, share: f64, now: Seconds) {
        let per_attempt = (MARGIN * share).min(MAX_TOLERATED);
        let tolerated = TokenBucket { per_attempt, tokens: TOLERATED_BURST, until: now + TOLERATED_FOR };
        *self = Self { tolerated, ..Self::default() };
    }

    fn has_accepted(&self, ahead: usize) -> bool {
        ahead < self.accepted.proven
    }

    /// Judges the refusal of an attempt that had `ahead` others in flight before it.
    pub fn evaluate(&mut self, level: usize, ahead: usize, now: Seconds) -> Response {
        self.accepted.forget_from(ahead);
        self.in_a_row = self.in_a_row.saturating_add(1);
        let gap = std::mem::take(&mut self.successes_since);
        // The level is already too low to send such an attempt, so this is an old one or a retry.
        if ahead >= level {
            self.debt = (self.debt + 1.0).min(MAX_DEBT_WITH_RETRIES);
            return Response::Ignore;
        }
        // A refusal with none ahead is an outage, not a limit, and must not delay the recovery.
        self.debt = if ahead == 0 { 0.0 } else { self.debt.max((self.debt + 1.0).min(MAX_DEBT)) };
        let last_ahead = std::mem::replace(&mut self.last_ahead, ahead);
        // Chance follows the level down, step by step. A limit stays where it is, or jumps.
        if 2 * ahead + 2 < last_ahead {
            self.streak = None;
        }
        if self.in_a_row >= MAX_IN_A_ROW || (ahead == last_ahead && ahead + 1 < level) {
            self.streak = None;
            // The limit may have fallen further than this shows.
            self.accepted.forget_from(0);
            return Response::LowerTo(ahead);
        }
        self.extend_streak(level, ahead, gap, now)
    }

    fn extend_streak(&mut self, level: usize, ahead: usize, gap: u32, now: Seconds) -> Response {
        let ongoing = |streak: &Streak| streak.score > 0 && (ahead < streak.first_ahead || level <= 2);
        let fresh =
            Streak { first_level: level, first_ahead: ahead, score: 0, refusals: 0.0, successes: 0.0 };
        let streak = self.streak.take().filter(ongoing).unwrap_or(fresh);
        let streak = self.streak.insert(streak);
        streak.refusals += 1.0;
        streak.successes += f64::from(gap);
        // No service is full of one call, so a refusal with none ahead counts for more.
        let weight = if ahead == 0 { 3 } else { 1 };
        streak.score =
            if gap >= ISOLATED_GAP { streak.score + weight } else { streak.score.saturating_sub(1) };
        let share = streak.refusals / (streak.refusals + streak.successes);
        if streak.score >= CHANCE_SCORE
            && share < MAX_CHANCE_SHARE
            && ahead as f64 <= CHANCE_FALL * streak.first_ahead as f64
        {
            let response = Response::Restore(streak.first_level);
            self.tolerate(share, now);
            response
        } else if gap < ISOLATED_GAP {
            Response::LowerTo(ahead)
        } else {
            let cut = if streak.score >= TEST_SCORE { (level as f64 * TEST_CUT) as usize } else { level - 1 };
            let low_enough = (CHANCE_FALL * streak.first_ahead as f64) as usize + 1;
            Response::Trim(cut.max(low_enough).min(level))
        }
    }

    pub fn have_stopped(&self) -> bool {
        f64::from(self.successes_since) >= SUCCESSES_PER_REFUSAL
    }

    pub fn is_debt_paid(&self) -> bool {
        self.debt == 0.0
    }
}
