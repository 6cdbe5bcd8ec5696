use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Change, Observer};
use parking_lot::Mutex;
use serde::Serialize;

use crate::{Level, Log};

/// Keeps the latest changes of level, and logs what the runtime has to say.
pub struct Changes {
    /// What their times count from.
    pub started: Instant,
    most: usize,
    log: Arc<dyn Log>,
    latest: Mutex<VecDeque<Timed>>,
}

/// A change and its time.
#[derive(Clone, Serialize)]
pub struct Timed {
    /// Since the start.
    pub seconds: f64,
    /// What has changed.
    #[serde(flatten)]
    pub change: Change,
}

impl Changes {
    /// Keeps the last `most`. Older ones are only in the log and the stats file.
    pub fn new(most: usize, log: Arc<dyn Log>) -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), most, log, latest: Mutex::default() })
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
        if latest.len() >= self.most {
            latest.pop_front();
        }
        latest.push_back(Timed { seconds: self.started.elapsed().as_secs_f64(), change });
    }
}
