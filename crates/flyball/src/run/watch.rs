//! What the main thread does while a flow runs.

use flyball_steps::{Level, Log, StandaloneRun};

use crate::signals::Signals;

/// A stop that takes longer than this many ticks is explained.
const QUIET_TICKS: u32 = 10;

pub fn until_over(run: &StandaloneRun, signals: &Signals, log: &dyn Log, show_progress: impl Fn()) {
    let mut ticks_since_stop = None;
    while run.goes_on() {
        show_progress();
        match (signals.take(), ticks_since_stop) {
            (true, None) => run.running.stop(),
            (true, _) => run.running.job.cancel(),
            (false, Some(QUIET_TICKS)) => {
                log.write(
                    Level::Warn,
                    "flyball",
                    "finishing the messages in progress; signal again to abandon them",
                );
            }
            (false, None) => continue,
            (false, Some(_)) => {}
        }
        ticks_since_stop = Some(ticks_since_stop.map_or(0, |ticks: u32| ticks.saturating_add(1)));
    }
}
