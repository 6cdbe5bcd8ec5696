//! What changes with time: levels, queues, and the verdict on cycles of waits.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Runner;
use crate::stage::{Stage, with_inner};
use crate::{Change, Setting};

impl Runner {
    pub fn tick(self: &Arc<Self>) {
        for stage in with_inner(&self.stages) {
            stage.level.follow_pool();
            stage.step.tell(&*self.runtime, |controller| controller.tick(self.runtime.now()));
            self.reconsider_queue(stage);
            self.fill_places(stage);
        }
        self.runtime.locks().break_cycles();
        let due = Vec::from_iter((0..self.stages.len()).filter(|&id| self.stages[id].is_due()));
        self.update(|scheduler| {
            let is_at_rest = due.is_empty() && scheduler.is_still() && !scheduler.is_over();
            self.is_stirred.store(!is_at_rest, Relaxed);
            due.into_iter().for_each(|station| scheduler.remind(station));
        });
    }

    /// Where a stage's level is a number of places, it is the line for those that a higher level would shorten.
    pub(super) fn fill_places(&self, stage: &Stage) {
        if let Some(waiting) = stage.places.as_ref().map(|places| self.runtime.locks().fill(places)) {
            stage.step.tell(&*self.runtime, |controller| controller.set_backlog(waiting, self.runtime.now()));
        }
    }

    fn reconsider_queue(&self, stage: &Stage) {
        let Some(handover) = &stage.handover else { return };
        let Some(mean) = handover.reconsider() else { return };
        let (is_direct, name) = (handover.is_direct(), stage.step.name.clone());
        let reason = format!(
            "a turn takes {mean:.0?}, {} than waking a thread",
            if is_direct { "less" } else { "more" }
        );
        let (from, to) = (is_direct.into(), (!is_direct).into());
        self.runtime.record(Change { name, setting: Setting::Queue, from, to, reason });
    }
}
