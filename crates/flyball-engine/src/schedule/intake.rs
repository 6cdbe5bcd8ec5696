//! What sources may bring in.
//!
//! For a checkpoint, the intake closes after an allowance of messages, and the job runs dry. Nothing is then under
//! way, so the sources' positions, the keepers' memory and the writers' output agree.

use std::time::{Duration, Instant};

use super::Scheduler;
use super::station::{Phase, Station};
use crate::Epoch;
use crate::stage::{Stage, StageId};

/// A shared source may always bring this many more than there are places for.
const SPARE: usize = 4;

pub(crate) struct Intake {
    pub allowance: usize,
    left: usize,
    /// Nothing starts while a checkpoint is taken.
    pub is_frozen: bool,
    pub admitted: usize,
    /// How long it has been closed while the job could have used more, and since when it has if it is now.
    pub slack: Duration,
    slack_since: Option<Instant>,
}

impl Default for Intake {
    fn default() -> Self {
        Self::open(usize::MAX)
    }
}

impl Intake {
    pub fn open(allowance: usize) -> Self {
        Self {
            allowance,
            left: allowance,
            is_frozen: false,
            admitted: 0,
            slack: Duration::ZERO,
            slack_since: None,
        }
    }

    pub fn reopen(&mut self, allowance: usize) {
        *self = Self { admitted: self.admitted, ..Self::open(allowance) };
    }

    pub fn epoch(&self) -> Epoch {
        Epoch { admitted: self.admitted, slack: self.slack }
    }

    pub fn close(&mut self) {
        self.left = 0;
    }

    pub fn is_closed(&self) -> bool {
        self.left == 0
    }
}

impl Scheduler {
    pub fn limit_intake(&mut self, allowance: usize) {
        self.intake = Intake::open(allowance);
    }

    /// How many messages a source's next pull should bring at most.
    pub fn wanted_from(&self, source: StageId, stages: &[Stage]) -> usize {
        let allowed = if self.intake.is_closed() { self.intake.allowance } else { self.intake.left };
        let levels =
            stages.iter().filter(|stage| stage.action.wait().is_some() && stages[source].is_shared_source);
        levels.map(|stage| stage.level.get().saturating_add(SPARE)).fold(allowed, usize::min)
    }

    /// A station at which more messages wait for a place than it has places.
    pub(super) fn backlog(&self, stages: &[Stage]) -> Option<StageId> {
        let is_behind = |station: &&Station| {
            let stage = &stages[station.stage];
            stage.action.wait().is_some() && stage.is_counted && station.queue.len() > stage.level.get()
        };
        self.stations.iter().rfind(is_behind).map(|station| station.stage)
    }

    /// The station that keeps the sources waiting, if one does.
    pub fn blocker(&self, stages: &[Stage]) -> Option<StageId> {
        let full = self.stations.iter().rfind(|station| station.queue.is_full() && station.outbox.is_empty());
        let has_shared_source = stages.iter().any(|stage| stage.is_shared_source);
        let busy =
            || self.stations.iter().rfind(|station| !station.is_still()).filter(|_| self.intake.is_closed());
        full.or_else(busy)
            .map(|station| station.stage)
            .or_else(|| self.backlog(stages).filter(|_| has_shared_source))
    }

    pub fn has_ended(&mut self, source: StageId) -> bool {
        self.station(source).phase == Phase::Ended
    }

    pub fn let_in(&mut self, source: StageId, messages: usize) -> bool {
        self.station(source).is_pulling = false;
        self.intake.admitted = self.intake.admitted.saturating_add(messages);
        if self.intake.allowance != usize::MAX {
            self.intake.left = self.intake.left.saturating_sub(messages);
        }
        !self.has_ended(source)
    }

    pub fn remind(&mut self, keeper: StageId) {
        self.station(keeper).is_due = true;
    }

    pub fn note_slack(&mut self, stages: &[Stage], now: Instant) {
        let has_enough = |station: &Station| {
            let stage = &stages[station.stage];
            !station.queue.is_empty()
                || (stage.action.wait().is_some() && station.window.in_progress() >= stage.level.get())
        };
        let is_slack = !self.stations.iter().any(has_enough) && !self.is_still();
        let since = std::mem::replace(&mut self.intake.slack_since, is_slack.then_some(now));
        self.intake.slack += since.map_or(Duration::ZERO, |since| now - since);
    }

    pub fn is_still(&self) -> bool {
        self.stations.iter().all(Station::is_still)
    }

    /// After a failure or a stop, what is missing has been dropped and not done.
    pub fn is_whole(&self) -> bool {
        self.halted.is_none() && self.stop.is_none() && !self.is_over()
    }
}

impl Station {
    fn is_still(&self) -> bool {
        self.queue.is_empty() && self.outbox.is_empty() && (self.window.is_empty() || self.is_pulling)
    }
}
