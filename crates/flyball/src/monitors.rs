//! `--stats`: one line of measurements for each interval.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{LockSnapshot, Runtime, StepSnapshot, ThreadRuntime};
use flyball_pool::monitor::{Monitor, ProcessUsage, Snapshot, Tick};
use flyball_steps::{Changes, Level, Log, Timed};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::log::create;
use crate::problem::Problem;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
pub struct MonitorSettings {
    pub file: Option<PathBuf>,
    every: Option<Interval>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "flyball_steps::Duration")]
struct Interval(Duration);

/// A stats file that is open but not yet written to.
pub struct StatsFile {
    name: String,
    file: File,
    every: Duration,
}

#[derive(Serialize)]
struct Line {
    time: String,
    seconds: f64,
    #[serde(flatten)]
    process: Option<ProcessUsage>,
    pools: Vec<NamedPool>,
    steps: Vec<StepSnapshot>,
    locks: Vec<LockSnapshot>,
    changes: Vec<Timed>,
}

#[derive(Serialize)]
struct NamedPool {
    name: String,
    #[serde(flatten)]
    snapshot: Snapshot,
}

impl MonitorSettings {
    pub fn open(&self) -> Result<Option<StatsFile>, Problem> {
        let Some(path) = &self.file else { return Ok(None) };
        let every = self.every.map_or(DEFAULT_INTERVAL, |interval| interval.0);
        Ok(Some(StatsFile { name: path.display().to_string(), file: create(path, false)?, every }))
    }
}

impl StatsFile {
    /// Writes until the monitor is dropped. A run is worth more than its statistics, so errors are only logged.
    pub fn start(
        mut self,
        runtime: Arc<ThreadRuntime>,
        steps: impl Fn(Instant) -> Vec<StepSnapshot> + Send + 'static,
        changes: Arc<Changes>,
        log: Arc<dyn Log>,
    ) -> Option<Monitor> {
        let (every, reporter, mut has_failed) = (self.every, log.clone(), false);
        let mut reported_until = 0.0;
        let write = move |tick: Tick| {
            let line = Line {
                time: format!("{:.3}", Timestamp::now()),
                seconds: tick.elapsed.as_secs_f64(),
                process: ProcessUsage::now().ok(),
                pools: runtime
                    .snapshots()
                    .into_iter()
                    .map(|(name, snapshot)| NamedPool { name, snapshot })
                    .collect(),
                steps: steps(Instant::now()),
                locks: runtime.locks().snapshots(Instant::now()),
                changes: changes.after(reported_until),
            };
            reported_until = line.changes.last().map_or(reported_until, |change| change.seconds);
            let json = serde_json::to_string(&line).map_err(Into::into);
            if let Err(error) = json.and_then(|json| self.file.write_all((json + "\n").as_bytes()))
                && !std::mem::replace(&mut has_failed, true)
            {
                reporter.write(
                    Level::Warn,
                    "monitors",
                    &format!("{}: cannot be written: {error}", self.name),
                );
            }
        };
        Monitor::start(every, write)
            .inspect_err(|error| log.write(Level::Warn, "monitors", &format!("cannot start: {error}")))
            .ok()
    }
}

impl TryFrom<flyball_steps::Duration> for Interval {
    type Error = &'static str;

    fn try_from(flyball_steps::Duration(every): flyball_steps::Duration) -> Result<Self, Self::Error> {
        if every < Duration::from_millis(1) { Err("must be at least `1ms`") } else { Ok(Self(every)) }
    }
}
