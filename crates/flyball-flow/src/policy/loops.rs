//! Finds a `repeat` that goes round in a circle, as when a page names an earlier one as the next.
//!
//! A step that polls, or reads a cursor that the server keeps, has the same input again on purpose. That is never stopped.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_component::Logger;
use flyball_component::retry::LatestRound;
use flyball_engine::{RepeatState, WaitKind};
use flyball_json::Value;

/// A circle of more rounds than this is not found.
const MAX_REMEMBERED: usize = 10_000;

/// One step's check.
pub(super) struct LoopCheck {
    /// Whether the flow decides to go on, and does not merely follow what the result names.
    may_poll: bool,
    /// A scope may wait between its rounds, as when it follows a feed.
    may_stop: bool,
    has_warned: AtomicBool,
    log: Logger,
}

/// The rounds of one message so far.
#[derive(Default)]
struct Rounds {
    inputs: History,
    results: History,
}

/// Hashes of values.
#[derive(Default)]
struct History {
    all: HashSet<u64>,
    latest: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Seen {
    Never,
    LastRound,
    Earlier,
}

impl LoopCheck {
    /// For a step with the expression `repeat`, if it asks anything outside.
    pub fn new(repeat: &str, is_constant: bool, wait: WaitKind, log: Logger) -> Option<Self> {
        let mut words = repeat.split(|character: char| !character.is_alphanumeric() && character != '_');
        let has_condition = words.any(|word| matches!(word, "if" | "select"));
        let may_poll = has_condition || is_constant || repeat.trim() == ".";
        let may_stop = match wait {
            WaitKind::Call { .. } => true,
            WaitKind::Steps { .. } if !may_poll => false,
            _ => return None,
        };
        Some(Self { may_poll, may_stop, has_warned: AtomicBool::new(false), log })
    }

    /// Notes a round. Gives true if it only repeats an earlier one, and so ends the repetition with no result.
    pub fn is_loop(&self, state: &RepeatState, input: &Value, results: &[Value]) -> bool {
        let latest = state.with(|latest: &mut LatestRound| *latest);
        if latest == LatestRound::Pending {
            return false;
        }
        let input = hash(std::slice::from_ref(input));
        let results = hash(results);
        let seen = state.with(|rounds: &mut Rounds| (rounds.inputs.add(input), rounds.results.add(results)));
        let is_same = latest == LatestRound::Repeated;
        let seen = if is_same && !self.may_poll { (Seen::LastRound, Seen::LastRound) } else { seen };
        let is_loop = match seen {
            (Seen::Never, Seen::Never) => return false,
            (Seen::Never, _) if self.may_poll => return false,
            (Seen::Earlier, Seen::Earlier) => true,
            (Seen::LastRound, Seen::Never) => false,
            _ => !self.may_poll,
        };
        if is_loop && self.may_stop {
            self.log.warn("`repeat` has led back to a page that was read before, so it stops there");
            return true;
        }
        if !self.has_warned.swap(true, Relaxed) {
            self.log
                .warn("`repeat` gives an input that the step has had before; it goes on until it gives null");
        }
        false
    }
}

impl History {
    fn add(&mut self, hash: u64) -> Seen {
        if self.latest.replace(hash) == Some(hash) {
            return Seen::LastRound;
        }
        if self.all.contains(&hash) {
            return Seen::Earlier;
        }
        if self.all.len() == MAX_REMEMBERED {
            self.all.clear();
        }
        self.all.insert(hash);
        Seen::Never
    }
}

fn hash(values: &[Value]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for value in values {
        value.to_text().hash(&mut hasher);
    }
    hasher.finish()
}
