use flyball_component::Logger;
use flyball_engine::StepReport;

use super::TICK;

const STALL_TICKS: u32 = 60;

/// Names a step that holds the flow up without getting a message through.
#[derive(Default)]
pub(super) struct StallDetector {
    /// The step, and the number of messages that it has passed on.
    blocker: Option<(String, u64)>,
    ticks: u32,
}

impl StallDetector {
    pub fn observe(&mut self, blocker: Option<StepReport>, log: &Logger) {
        let blocker = blocker.map(|step| (step.name, step.sent));
        self.ticks = if blocker == self.blocker { self.ticks.saturating_add(1) } else { 0 };
        self.blocker = blocker;
        if let Some((step, _)) = self.blocker.as_ref().filter(|_| self.ticks == STALL_TICKS) {
            let time = TICK * STALL_TICKS;
            log.named(step).warn(format_args!(
                "this step holds the flow up: nothing has got through it for {time:?}, and intake is paused"
            ));
        }
    }
}
