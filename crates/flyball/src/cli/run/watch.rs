//! What the main thread does while a flow runs.

use flyball_component::Logger;
use flyball_flow::StandaloneRun;

use crate::cli::signals::Signals;

/// A stop that takes longer than this many ticks is explained.
const QUIET_TICKS: u32 = 10;

pub fn until_over(run: &StandaloneRun, signals: &Signals, log: &Logger, show_progress: impl Fn()) {
    let mut ticks_since_stop = None;
    while run.tick() {
        show_progress();
        match (signals.take(), ticks_since_stop) {
            (true, None) => run.running.stop(),
            (true, _) => run.running.job.cancel(),
            (false, Some(QUIET_TICKS)) => {
                log.warn("finishing the messages in progress; signal again to abandon them");
            }
            (false, None) => continue,
            (false, Some(_)) => {}
        }
        ticks_since_stop = Some(ticks_since_stop.map_or(0, |ticks: u32| ticks.saturating_add(1)));
    }
}
