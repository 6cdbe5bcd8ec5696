//! `--stats`: one line of measurements for each interval.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::{Logger, settings};
use flyball_engine::{LockSnapshot, Runtime, StepSnapshot, ThreadRuntime};
use flyball_flow::{ChangeLog, TimedChange};
use flyball_pool::monitor::{Monitor, ProcessUsage, Snapshot, Tick};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::cli::error::CliError;
use crate::cli::log::create;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
pub struct MonitorSettings {
    pub file: Option<PathBuf>,
    every: Option<Interval>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "settings::Duration")]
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
    changes: Vec<TimedChange>,
}

#[derive(Serialize)]
struct NamedPool {
    name: String,
    #[serde(flatten)]
    snapshot: Snapshot,
}

impl MonitorSettings {
    pub fn open(&self) -> Result<Option<StatsFile>, CliError> {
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
        changes: Arc<ChangeLog>,
        log: &Logger,
    ) -> Option<Monitor> {
        let every = self.every;
        let log = log.named("monitors");
        let writer_log = log.clone();
        let mut has_failed = false;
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
                && !has_failed
            {
                has_failed = true;
                writer_log.warn(format_args!("{}: cannot be written: {error}", self.name));
            }
        };
        Monitor::start(every, write).inspect_err(|error| log.warn(format_args!("cannot start: {error}"))).ok()
    }
}

impl TryFrom<settings::Duration> for Interval {
    type Error = &'static str;

    fn try_from(settings::Duration(every): settings::Duration) -> Result<Self, Self::Error> {
        if every < Duration::from_millis(1) { Err("must be at least `1ms`") } else { Ok(Self(every)) }
    }
}
