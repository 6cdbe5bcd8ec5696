//! Finds how many messages a sink should write at once.
//!
//! As a rule more is better, because each write costs a round trip or a commit. So the size starts with no limit of its
//! own, and falls only if a write would pass its timeout, or if halves turn out to be quicker.

use std::time::Duration;

/// Below this, the time of a write is mostly noise, and smaller ones are not tried.
const MIN_TUNED_TIME: Duration = Duration::from_millis(50);

/// A smaller size must take this share of the time for each message, and any size must win so often in a row.
const CLEARLY_QUICKER: f64 = 0.9;
const WINS: u32 = 2;

/// The writes between two trials. They double after each trial that finds nothing.
const MIN_PAUSE: u32 = 4;
const MAX_PAUSE: u32 = 256;

/// The part of its timeout that a write should take, beyond what even the smallest does.
const TIMEOUT_SHARE: f64 = 0.4;
const MAX_GROWTH: f64 = 8.0;

/// After a write has timed out, sizes stay under half of its size for this many writes.
const WRITES_AFTER_TIMEOUT: u32 = 100;

/// When so many writes of one message have failed in a row, the size is not to blame.
const LONE_FAILURES: u32 = 2;

/// Learns a sink's batch size from the times of its writes. It owns no clock.
#[derive(Clone, Debug)]
pub struct BatchTuner {
    max: usize,
    best: usize,
    /// The recent writes at that size.
    usual: Writes,
    trial: Option<Trial>,
    tries_larger: bool,
    pause: u32,
    writes_until_trial: u32,
    deadline: Option<Deadline>,
    lone_failures: u32,
}

/// Sums, so that a write of a few messages, as the first is, says little of the time for each.
#[derive(Clone, Copy, Debug, Default)]
struct Writes {
    seconds: f64,
    messages: f64,
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    size: usize,
    wins: u32,
}

/// What keeps writes within the step's timeout.
#[derive(Clone, Debug)]
struct Deadline {
    timeout: f64,
    /// The seconds of the quickest write so far.
    quickest: f64,
    size: usize,
    writes_until_growth: u32,
}

/// A move from one batch size to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say what the fields are")]
pub struct Resize {
    pub from: usize,
    pub to: usize,
    pub reason: &'static str,
}

impl BatchTuner {
    /// For writes of at most `max` messages. With a `timeout` it starts at one, since nothing is known to fit.
    pub fn new(max: usize, timeout: Option<Duration>) -> Self {
        let deadline = timeout.map(|timeout| Deadline {
            timeout: timeout.as_secs_f64(),
            quickest: f64::INFINITY,
            size: 1,
            writes_until_growth: 0,
        });
        Self {
            max,
            best: max,
            usual: Writes::default(),
            trial: None,
            tries_larger: false,
            pause: MIN_PAUSE,
            writes_until_trial: MIN_PAUSE,
            deadline,
            lone_failures: 0,
        }
    }

    /// The most messages in the next write.
    pub fn size(&self) -> usize {
        // Otherwise a target that hangs would cost a whole timeout for each message that waits.
        if self.lone_failures >= LONE_FAILURES {
            return self.max;
        }
        let size = self.trial.map_or(self.best, |trial| trial.size);
        self.deadline.as_ref().map_or(size, |deadline| size.min(deadline.size))
    }

    /// Takes in a write of so many `messages` that has succeeded in `time`.
    pub fn written(&mut self, messages: usize, time: Duration) -> Option<Resize> {
        self.lone_failures = 0;
        let for_deadline =
            self.deadline.as_mut().and_then(|deadline| deadline.written(messages, time.as_secs_f64()));
        let write = Writes { seconds: time.as_secs_f64(), messages: messages as f64 };
        let for_speed = match self.trial {
            Some(trial) => self.judge(trial, messages, write),
            None => {
                self.usual = self.usual.followed_by(write);
                self.plan_trial(messages, time);
                None
            }
        };
        for_speed.or(for_deadline)
    }

    /// Takes in a write that has passed the timeout.
    pub fn timed_out(&mut self, messages: usize) -> Option<Resize> {
        let deadline = self.deadline.as_mut().filter(|_| messages > 1)?;
        deadline.size = deadline.size.min(messages / 2);
        deadline.writes_until_growth = WRITES_AFTER_TIMEOUT;
        Some(Resize { from: messages, to: deadline.size, reason: "a write has timed out" })
    }

    /// Takes in a write that has failed and is not retried.
    pub fn given_up(&mut self, messages: usize) {
        self.lone_failures = if messages == 1 { self.lone_failures.saturating_add(1) } else { 0 };
    }

    fn plan_trial(&mut self, messages: usize, time: Duration) {
        let can_grow = self.best < self.max && messages > self.best / 2;
        let can_shrink = messages > 1 && time >= MIN_TUNED_TIME;
        if !can_grow && !can_shrink {
            return;
        }
        self.writes_until_trial = self.writes_until_trial.saturating_sub(1);
        if self.writes_until_trial == 0 {
            self.tries_larger = can_grow && (self.tries_larger || !can_shrink);
            let size = if self.tries_larger {
                self.max.min(self.best.saturating_mul(2))
            } else {
                messages.div_ceil(2)
            };
            self.trial = Some(Trial { size, wins: 0 });
        }
    }

    fn judge(&mut self, trial: Trial, messages: usize, write: Writes) -> Option<Resize> {
        // This one was cut before the trial began, or too few messages have come for it.
        if messages > trial.size || (self.tries_larger && messages <= self.best) {
            return None;
        }
        let margin = if self.tries_larger { 1.0 } else { CLEARLY_QUICKER };
        if write.cost() > margin * self.usual.cost() {
            self.trial = None;
            self.tries_larger = !self.tries_larger;
            self.pause = MAX_PAUSE.min(2 * self.pause);
            self.writes_until_trial = self.pause;
            return None;
        }
        if trial.wins + 1 < WINS {
            self.trial = Some(Trial { wins: trial.wins + 1, ..trial });
            return None;
        }
        let (from, reason) = match self.tries_larger {
            true => (self.best, "larger batches are quicker"),
            false => (2 * trial.size, "smaller batches are quicker"),
        };
        self.best = trial.size;
        self.usual = write;
        self.trial = None;
        self.pause = MIN_PAUSE;
        self.writes_until_trial = 1;
        Some(Resize { from, to: trial.size, reason })
    }
}

impl Writes {
    /// The seconds for each message.
    fn cost(self) -> f64 {
        self.seconds / self.messages
    }

    /// The earlier writes count for half as much as before.
    fn followed_by(self, next: Self) -> Self {
        Self { seconds: self.seconds / 2.0 + next.seconds, messages: self.messages / 2.0 + next.messages }
    }
}

impl Deadline {
    fn written(&mut self, messages: usize, seconds: f64) -> Option<Resize> {
        self.quickest = self.quickest.min(seconds);
        self.writes_until_growth = self.writes_until_growth.saturating_sub(1);
        // The first holds if the quickest write was all overhead, and the second if it had none.
        let by_excess = TIMEOUT_SHARE * (self.timeout - self.quickest) / (seconds - self.quickest);
        let by_total = (TIMEOUT_SHARE * self.timeout / seconds).clamp(2.0, MAX_GROWTH);
        let fitting = ((messages as f64 * by_excess.min(by_total)) as usize).max(1);
        if fitting >= messages {
            if self.writes_until_growth == 0 {
                self.size = self.size.max(fitting);
            }
            return None;
        }
        self.size = fitting;
        // The size drifts all the time.
        (4 * fitting < 3 * messages).then_some(Resize {
            from: messages,
            to: fitting,
            reason: "writes came near the timeout",
        })
    }
}
