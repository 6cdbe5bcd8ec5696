//! What operators see of the locks.

use std::time::Instant;

use serde::Serialize;

use super::Locks;

const MAX_LISTED: usize = 10;

/// One lock at one instant.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockSnapshot {
    /// The lock's name.
    pub name: String,
    /// Who has it. Nobody, if the first in the queue still lacks another lock or a permit.
    pub holder: Option<LockParticipant>,
    /// How many wait for it.
    pub waiting: usize,
    /// The first few of them.
    pub waiters: Vec<LockParticipant>,
}

/// A message that holds or waits for a lock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockParticipant {
    /// Its step.
    pub step: String,
    /// Where it came from.
    pub message: String,
    /// The time since it asked.
    pub seconds: f64,
}

impl Locks {
    /// The locks that are held or waited for, by name.
    pub fn snapshots(&self, now: Instant) -> Vec<LockSnapshot> {
        let state = self.state.lock();
        let participant = |id| {
            let requester = &state.table.claims[id].request.requester;
            let seconds = now.saturating_duration_since(requester.since).as_secs_f64();
            LockParticipant { step: requester.step.to_string(), message: requester.location.clone(), seconds }
        };
        let locks = state.table.locks.iter().map(|(name, lock)| LockSnapshot {
            name: name.to_string(),
            holder: lock.holders.last().map(participant),
            waiting: lock.waiting.len(),
            waiters: lock.waiting.iter().take(MAX_LISTED).map(participant).collect(),
        });
        let mut locks: Vec<_> = locks.collect();
        locks.sort_by(|left, right| left.name.cmp(&right.name));
        locks
    }
}
