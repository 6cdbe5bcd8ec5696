//! Finds a step that has work and gets none of it done.

use std::time::{Duration, Instant};

use flyball_engine::{Backpressure, LimitCause};

/// For each step of a flow, how many messages it had dealt with when that last changed or it last had none, and when.
#[derive(Default)]
pub(super) struct Stalls(Vec<(u64, Instant)>);

impl Stalls {
    /// Says which step has been stuck for `limit`, if one has. Those before it only wait for it, so it names the last.
    pub fn observe(&mut self, counts: &Backpressure, limit: Duration, now: Instant) -> Option<String> {
        self.0.resize(counts.steps.len(), (0, now));
        let mut stuck = None;
        for (position, (step, (dealt_with, since))) in counts.steps.iter().zip(&mut self.0).enumerate() {
            if step.received != *dealt_with || !is_at_work(counts, position) {
                *dealt_with = step.received;
                *since = now;
            } else if now - *since >= limit {
                stuck = Some(&step.name);
            }
        }
        stuck.map(|step| format!("no message has got through `{step}` for {limit:?}"))
    }
}

/// Whether no step is failing, or still has its first message before it.
pub(super) fn is_working(counts: &Backpressure) -> bool {
    let mut at_work = counts.steps.iter().enumerate().filter(|&(position, _)| is_at_work(counts, position));
    at_work.all(|(_, step)| step.received > 0 && step.failed_attempts.is_none())
}

/// Sources, delays and throttles wait because they are meant to, and a step with steps inside waits for those.
fn is_at_work(counts: &Backpressure, position: usize) -> bool {
    let step = &counts.steps[position];
    let is_meant_to_wait =
        matches!(step.limit_cause, LimitCause::Source | LimitCause::Timers | LimitCause::Rate);
    (step.running > 0 || step.is_writing) && !is_meant_to_wait && !counts.has_inner_steps(position)
}
