use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Change, Observer};
use flyball_steps::{Level, Log};
use parking_lot::Mutex;
use serde::Serialize;

/// Older changes are only in the log and the stats file.
const MOST_KEPT: usize = 2000;

/// Keeps the latest changes of level, and logs what the runtime has to say.
pub struct Changes {
    started: Instant,
    log: Arc<dyn Log>,
    latest: Mutex<VecDeque<Timed>>,
}

#[derive(Clone, Serialize)]
pub struct Timed {
    pub seconds: f64,
    #[serde(flatten)]
    change: Change,
}

impl Changes {
    pub fn new(started: Instant, log: Arc<dyn Log>) -> Arc<Self> {
        Arc::new(Self { started, log, latest: Mutex::default() })
    }

    /// Those that came later than `seconds` after the start.
    pub fn after(&self, seconds: f64) -> Vec<Timed> {
        self.latest.lock().iter().filter(|timed| timed.seconds > seconds).cloned().collect()
    }
}

impl Observer for Changes {
    fn warn(&self, name: &str, warning: &str) {
        self.log.write(Level::Warn, name, warning);
    }

    fn changed(&self, change: Change) {
        self.log.write(Level::Debug, &change.name, &change.to_string());
        let mut latest = self.latest.lock();
        if latest.len() == MOST_KEPT {
            latest.pop_front();
        }
        latest.push_back(Timed { seconds: self.started.elapsed().as_secs_f64(), change });
    }
}
