//! How a refused call gives way while it waits to be made again.

use std::time::Duration;

use super::{CallContext, StepTuning};
use crate::tuner::Tuner;

/// How often a refused call looks whether there is room for it.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// It goes on after this long in any case, since the others may be waiting for a lock that it holds.
const MAX_POLLING: Duration = Duration::from_secs(10);

/// A call whose slot others have meanwhile.
struct Aside<'a>(&'a StepTuning);

impl CallContext {
    /// Waits before a refused call is made again. In a tuned step another message has its slot meanwhile, and it
    /// comes back when there is room.
    pub async fn back_off(&self, pause: Duration) {
        let tuning = &self.tuning;
        // Each run of a scope keeps to the limit by itself, so together they may never leave room.
        if tuning.step.is_limit_per_run || !tuning.step.limit().is_tuned() {
            return self.sleep(pause).await;
        }
        let aside = (tuning.tune(Tuner::set_aside) == Some(true)).then(|| Aside(tuning));
        self.sleep(pause).await;
        drop(aside);
        let deadline = self.now() + MAX_POLLING;
        while tuning.tune(|tuner| tuner.has_room()) == Some(false) && self.now() < deadline {
            self.sleep(POLL_INTERVAL).await;
        }
    }
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        self.0.tune(Tuner::take_back);
    }
}
