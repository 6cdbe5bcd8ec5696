//! Alerts, from where they are raised to their targets.
//!
//! Each target has a thread and a bounded queue of its own, so one that is down delays neither a job nor another target.

mod alert;
mod delivery;
mod grouping;

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::Logger;

pub use alert::Alert;
pub(crate) use alert::AlertKind;
use delivery::Outbox;

/// How long a server that stops waits for its last alerts to be taken.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
const CLOSE_POLL: Duration = Duration::from_millis(20);

/// Where alerts go.
pub trait AlertTarget: Send {
    /// What the log calls it. This must hold no secret.
    fn name(&self) -> String;

    /// For how long the alerts of one group are gathered.
    fn group_time(&self) -> Duration;

    /// How long to wait after a success, so that more alerts go in the next attempt.
    fn pause(&self) -> Duration {
        Duration::ZERO
    }

    /// Makes one attempt to send the first of `alerts`, and any number of those after it. Says how many it has sent.
    fn send(&mut self, alerts: &[Alert]) -> Result<usize, SendError>;
}

/// Why an alert has not been sent.
pub struct SendError {
    /// For the log.
    pub reason: String,
    /// Whether the target will never take this alert, though it may take others.
    pub is_final: bool,
}

#[derive(Default)]
pub(crate) struct Alerts {
    server: String,
    outboxes: Vec<Arc<Outbox>>,
}

impl Alerts {
    pub fn start(targets: Vec<Box<dyn AlertTarget>>, server: &str, log: &Logger) -> std::io::Result<Self> {
        let outboxes = targets.into_iter().map(|target| Outbox::start(target, log.named("alerts")));
        Ok(Self { server: server.into(), outboxes: outboxes.collect::<Result<_, _>>()? })
    }

    pub fn has_targets(&self) -> bool {
        !self.outboxes.is_empty()
    }

    /// It never waits.
    pub fn raise(&self, mut alert: Alert) {
        alert.server.clone_from(&self.server);
        for outbox in &self.outboxes {
            outbox.add(alert.clone());
        }
    }

    /// How many wait for a target to take them.
    pub fn count_unsent(&self) -> usize {
        self.outboxes.iter().map(|outbox| outbox.count_unsent()).sum()
    }

    /// Sends those that are being gathered, and waits briefly for all to be taken.
    pub fn close(&self, log: &Logger, is_urgent: impl Fn() -> bool) {
        for outbox in &self.outboxes {
            outbox.close();
        }
        let began = Instant::now();
        while self.count_unsent() > 0 && began.elapsed() < CLOSE_TIMEOUT && !is_urgent() {
            std::thread::sleep(CLOSE_POLL);
        }
        if let unsent @ 1.. = self.count_unsent() {
            log.named("alerts").error(format_args!(
                "{unsent} of the alerts are dropped, since their targets have not taken them"
            ));
        }
    }
}
