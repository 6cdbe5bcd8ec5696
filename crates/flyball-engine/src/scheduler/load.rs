//! Measures where work waits, for tuning and for finding the bottleneck.

use std::time::{Duration, Instant};

use super::Scheduler;
use super::chain::OperatorChain;
use crate::stage::{Stage, StageId};

/// The load on one chain.
pub(crate) struct ChainLoad {
    pub head: StageId,
    /// How long the job has had to wait for it.
    pub blocking_time: Duration,
    /// The messages that wait for it now.
    pub queued: usize,
}

/// Adds up the time for which a condition holds.
#[derive(Default)]
pub(super) struct Stopwatch {
    total: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    /// The total, with the time for which it has been running by `now`.
    fn total_at(&self, now: Option<Instant>) -> Duration {
        self.total + now.zip(self.running_since).map_or(Duration::ZERO, |(now, since)| now - since)
    }

    /// Counts the time since the last call if it was running then.
    fn set_running(&mut self, is_running: bool, now: Instant) {
        if let Some(since) = self.running_since {
            self.total += now - since;
        }
        self.running_since = is_running.then_some(now);
    }
}

impl Scheduler {
    /// Measures each chain that has changed, once all that can start has. `on_backlog_change` hears of each stage for which it has
    /// changed whether work waits that only its concurrency limit holds back.
    pub fn measure_load(&mut self, stages: &[Stage], now: Instant, on_backlog_change: impl Fn(&Stage, bool)) {
        self.measured_at = Some(now);
        for index in self.visited.drain(..) {
            let chain = &mut self.chains[index];
            let stage = &stages[chain.head];
            let had_backlog = chain.has_backlog;
            chain.measure_load(stage, now);
            if chain.has_backlog != had_backlog {
                on_backlog_change(stage, chain.has_backlog);
            }
        }
    }

    pub fn loads(&self) -> Vec<ChainLoad> {
        let load = |chain: &OperatorChain| ChainLoad {
            head: chain.head,
            blocking_time: chain.blocking_time.total_at(self.measured_at),
            queued: chain.waiting(),
        };
        self.chains.iter().map(load).collect()
    }

    /// The stage that keeps the sources waiting, if one does.
    pub fn blocking_stage(&self, stages: &[Stage]) -> Option<StageId> {
        let holds_back = |chain: &&OperatorChain| {
            (chain.is_full() || chain.is_supplied)
                && chain.outbox.is_empty()
                && stages[chain.head].buffer.is_none()
                // A buffer says by itself that it is full.
                && stages[chain.head].fills.is_none()
        };
        if let Some(chain) = self.chains.iter().rfind(holds_back) {
            return Some(chain.head);
        }
        self.shared_sources.iter().find_map(|&source| self.backlogged_stage(source, stages))
    }

    /// The last asynchronous stage after the chain `source` at which more messages wait than its concurrency limit.
    pub(super) fn backlogged_stage(&self, source: usize, stages: &[Stage]) -> Option<StageId> {
        let chain = self.chains.iter().rfind(|chain| {
            let stage = &stages[chain.head];
            stage.action.is_async()
                && !stage.awaits_groups
                && chain.waiting() > stage.limit.get()
                && chain.sources.contains(&source)
        })?;
        Some(chain.head)
    }
}

impl OperatorChain {
    fn measure_load(&mut self, stage: &Stage, now: Instant) {
        let has_input = !self.queue.is_empty()
            || self.is_full()
            || self.reorder.has_unfinished()
            || (stage.admits_past_limit() && self.reorder.in_progress() > 1);
        let is_reading = stage.action.is_pull() && self.reorder.in_progress() > 0;
        let is_blocking = (has_input || is_reading) && self.outbox.is_empty() && !stage.awaits_groups;
        self.blocking_time.set_running(is_blocking, now);
        self.has_backlog = has_input && stage.permits.is_none() && self.has_room(stage);
    }
}
