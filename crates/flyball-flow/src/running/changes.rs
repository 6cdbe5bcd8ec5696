use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use flyball_component::Logger;
use flyball_engine::{Change, Observer};
use parking_lot::Mutex;
use serde::Serialize;

/// Keeps the latest changes of level, and logs what the runtime has to say.
pub struct ChangeLog {
    /// What their times count from.
    pub started: Instant,
    capacity: usize,
    log: Logger,
    latest: Mutex<VecDeque<TimedChange>>,
}

/// A change and its time.
#[derive(Clone, Serialize)]
pub struct TimedChange {
    /// Since the start.
    pub seconds: f64,
    /// What has changed.
    #[serde(flatten)]
    pub change: Change,
}

impl ChangeLog {
    /// Keeps the last `capacity`. Older ones are only in the log and the stats file.
    pub fn new(capacity: usize, log: Logger) -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), capacity, log, latest: Mutex::default() })
    }

    /// Those that came later than `seconds` after the start.
    pub fn after(&self, seconds: f64) -> Vec<TimedChange> {
        self.latest.lock().iter().filter(|timed| timed.seconds > seconds).cloned().collect()
    }
}

impl Observer for ChangeLog {
    fn warn(&self, name: &str, warning: &str) {
        self.log.named(name).warn(warning);
    }

    fn changed(&self, change: Change) {
        self.log.named(&change.name).debug(&change);
        let mut latest = self.latest.lock();
        if latest.len() >= self.capacity {
            latest.pop_front();
        }
        latest.push_back(TimedChange { seconds: self.started.elapsed().as_secs_f64(), change });
    }
}
