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
        for ((step, &queued), (dealt_with, since)) in counts.steps.iter().zip(&counts.queued).zip(&mut self.0)
        {
            // These wait because they are meant to.
            let is_exempt =
                matches!(step.limit_cause, LimitCause::Source | LimitCause::Timers | LimitCause::Rate);
            if is_exempt || step.received != *dealt_with || step.running + queued == 0 {
                *dealt_with = step.received;
                *since = now;
            } else if now - *since >= limit && step.running > 0 {
                stuck = Some(&step.name);
            }
        }
        stuck.map(|step| format!("no message has got through `{step}` for {limit:?}"))
    }
}

/// Whether no step is failing, or still has its first message before it.
pub(super) fn is_working(counts: &Backpressure) -> bool {
    counts.steps.iter().zip(&counts.queued).all(|(step, &queued)| {
        let is_idle =
            step.running + queued == 0 || matches!(step.limit_cause, LimitCause::Source | LimitCause::Timers);
        is_idle || (step.received > 0 && step.failed_attempts.is_none())
    })
}
