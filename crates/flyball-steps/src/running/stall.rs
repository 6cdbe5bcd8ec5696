use flyball_engine::StepReport;

use super::TICK;
use crate::{Level, Log};

const STALL_TICKS: u32 = 60;

/// Names a step that holds the flow up without getting a message through.
#[derive(Default)]
pub(super) struct Stall {
    /// The step, and the number of messages that it has passed on.
    blocker: Option<(String, u64)>,
    ticks: u32,
}

impl Stall {
    pub fn watch(&mut self, blocker: Option<StepReport>, log: &dyn Log) {
        let blocker = blocker.map(|step| (step.name, step.sent));
        self.ticks = if blocker == self.blocker { self.ticks.saturating_add(1) } else { 0 };
        self.blocker = blocker;
        if let Some((step, _)) = self.blocker.as_ref().filter(|_| self.ticks == STALL_TICKS) {
            let time = TICK * STALL_TICKS;
            log.write(Level::Warn, step, &format!("this step holds the flow up: nothing has got through it for {time:?}, and intake is paused"));
        }
    }
}
