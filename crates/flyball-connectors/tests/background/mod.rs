//! Runs a flow with no end on another thread, and follows its log.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use flyball_component::{Level, Logger, Registry, Services};
use flyball_flow::{ConfigErrors, Environment, Flow, Submission};
use flyball_yaml::Document;

const LOG_TIMEOUT: Duration = Duration::from_secs(60);

pub struct BackgroundFlow {
    log: Receiver<String>,
    must_stop: Arc<AtomicBool>,
    /// Gives why the run has failed, if it has.
    thread: JoinHandle<Option<String>>,
}

/// Loads a flow with these steps.
pub fn load(steps: &[&str], log: Logger) -> Result<(Flow, Environment), ConfigErrors> {
    let mut registry = Registry::default();
    flyball_operators::register(&mut registry);
    flyball_connectors::register(&mut registry);
    let environment = Environment::new(Services::default(), registry);
    let document = Document::parse("flow.yaml", &format!("steps:\n  - {}\n", steps.join("\n  - "))).unwrap();
    let submission = Submission { log, ..Submission::default() };
    let flow = Flow::load(Path::new("flow.yaml"), document, &environment, submission)?;
    Ok((flow, environment))
}

impl BackgroundFlow {
    pub fn start(steps: &[&str]) -> Self {
        let (lines, log) = channel();
        let logger = Logger::to_lines(Level::Info, move |line| {
            let _ = lines.send(line.message);
        });
        let (flow, environment) = load(steps, logger.clone()).unwrap_or_else(|errors| panic!("{errors}"));
        let must_stop = Arc::new(AtomicBool::new(false));
        let flag = must_stop.clone();
        let thread = std::thread::spawn(move || {
            flow.claim().unwrap();
            let finished = flow.run_to_end(&environment, logger, || flag.load(Relaxed));
            finished.outcome.error.map(|error| error.to_string())
        });
        Self { log, must_stop, thread }
    }

    /// The rest of the next line of the log that starts with `prefix`.
    pub fn await_log(&self, prefix: &str) -> String {
        loop {
            let line =
                self.log.recv_timeout(LOG_TIMEOUT).unwrap_or_else(|_| panic!("no line has `{prefix}`"));
            if let Some(rest) = line.strip_prefix(prefix) {
                return rest.into();
            }
        }
    }

    /// Stops it, and checks that it has not failed.
    pub fn stop(self) {
        self.must_stop.store(true, Relaxed);
        assert_eq!(self.thread.join().unwrap(), None);
    }
}
