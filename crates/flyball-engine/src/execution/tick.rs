//! Periodic work: adjusting concurrency limits and queues, breaking deadlocks, and finding operators that are due.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Runner;
use crate::change::{Change, Setting};
use crate::stage::{Stage, with_inner_stages};

impl Runner {
    pub fn tick(self: &Arc<Self>) {
        for stage in with_inner_stages(&self.stages) {
            stage.limit.follow_pool();
            stage.step.tune(&*self.runtime, |tuner| tuner.tick(self.runtime.memory(), self.runtime.now()));
            self.update_queue_bypass(stage);
            self.grant_free_permits(stage);
        }
        self.runtime.locks().break_deadlocks();
        let due: Vec<_> = (0..self.stages.len()).filter(|&id| self.stages[id].is_due()).collect();
        self.update(|scheduler| {
            let is_idle = due.is_empty() && scheduler.is_quiescent() && !scheduler.is_over();
            self.is_active.store(!is_idle, Relaxed);
            for stage in due {
                scheduler.mark_due(stage);
            }
        });
    }

    /// Where a stage's limit is a number of permits, its backlog is the claims that wait for one.
    pub(super) fn grant_free_permits(&self, stage: &Stage) {
        let Some(permits) = &stage.permits else { return };
        let has_backlog = self.runtime.locks().grant_free_permits(permits);
        stage.step.tune(&*self.runtime, |tuner| tuner.set_backlog(has_backlog, self.runtime.now()));
    }

    fn update_queue_bypass(&self, stage: &Stage) {
        let Some(bypass) = &stage.queue_bypass else { return };
        let Some(mean) = bypass.update() else { return };
        let has_queue = !bypass.is_enabled();
        let comparison = if has_queue { "more" } else { "less" };
        self.runtime.record(Change {
            name: stage.step.name.to_string(),
            setting: Setting::Queue,
            from: usize::from(!has_queue),
            to: usize::from(has_queue),
            reason: format!("a turn takes {mean:.0?}, {comparison} than waking a thread"),
        });
    }
}
