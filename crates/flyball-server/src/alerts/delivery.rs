//! The thread that sends one target its alerts, in order, and tries again until it takes them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::Logger;
use flyball_component::retry::Retry;
use parking_lot::{Condvar, Mutex};

use super::grouping::Groups;
use super::{Alert, AlertTarget, SendError};

/// Past this, the oldest are dropped.
const MAX_UNSENT: usize = 10_000;
const MAX_PER_ATTEMPT: usize = 200;
const RETRY: Retry = Retry::new(u32::MAX, Duration::from_millis(500), Duration::from_secs(30));

pub(super) struct Outbox {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    groups: Groups,
    queue: VecDeque<Alert>,
    /// How many the thread has taken from the queue and not yet sent.
    in_flight: usize,
    /// How many have been dropped since the log was last told.
    dropped: usize,
    is_closed: bool,
}

impl Outbox {
    pub fn start(mut target: Box<dyn AlertTarget>, log: Logger) -> std::io::Result<Arc<Self>> {
        let groups = Groups::new(target.group_time());
        let state = State { groups, queue: VecDeque::new(), in_flight: 0, dropped: 0, is_closed: false };
        let outbox = Arc::new(Self { state: Mutex::new(state), changed: Condvar::new() });
        let served = outbox.clone();
        std::thread::Builder::new().name("alerts".into()).spawn(move || served.serve(&mut *target, &log))?;
        Ok(outbox)
    }

    pub fn add(&self, alert: Alert) {
        let mut state = self.state.lock();
        if let Some(alert) = state.groups.add(alert, Instant::now()) {
            state.enqueue(vec![alert]);
            self.changed.notify_one();
        }
    }

    pub fn count_unsent(&self) -> usize {
        let state = self.state.lock();
        state.queue.len() + state.in_flight
    }

    pub fn close(&self) {
        let mut state = self.state.lock();
        let held = state.groups.take_all(Instant::now());
        state.enqueue(held);
        state.is_closed = true;
        self.changed.notify_one();
    }

    fn serve(&self, target: &mut dyn AlertTarget, log: &Logger) {
        let name = target.name();
        let mut failures = 0;
        let mut batch = Vec::new();
        while self.fill(&mut batch) {
            match target.send(&batch) {
                Ok(count) => {
                    batch.drain(..count);
                    failures = 0;
                    self.state.lock().in_flight = batch.len();
                    std::thread::sleep(target.pause());
                }
                Err(SendError { reason, is_final: true }) => {
                    log.error(format_args!(
                        "{name} has refused the alert \"{}\": {reason}",
                        batch.remove(0).title()
                    ));
                }
                Err(SendError { reason, is_final: false }) => {
                    failures += 1;
                    let pause = RETRY.pause_after(failures).unwrap_or_default();
                    log.warn(format_args!(
                        "{name} has not taken an alert: {reason}; trying again in {pause:.1?}"
                    ));
                    std::thread::sleep(pause);
                }
            }
            let dropped = std::mem::take(&mut self.state.lock().dropped);
            if dropped > 0 {
                log.error(format_args!(
                    "{dropped} alerts for {name} are dropped, since more than {MAX_UNSENT} were waiting"
                ));
            }
        }
    }

    /// Adds to `batch`, and waits while that is empty. False once it is closed and all are sent.
    fn fill(&self, batch: &mut Vec<Alert>) -> bool {
        let mut state = self.state.lock();
        loop {
            let due = state.groups.take_due(Instant::now());
            state.enqueue(due);
            let count = state.queue.len().min(MAX_PER_ATTEMPT - batch.len());
            batch.extend(state.queue.drain(..count));
            state.in_flight = batch.len();
            if !batch.is_empty() || state.is_closed {
                return !batch.is_empty();
            }
            match state.groups.next_due() {
                Some(due) => _ = self.changed.wait_until(&mut state, due),
                None => self.changed.wait(&mut state),
            }
        }
    }
}

impl State {
    fn enqueue(&mut self, alerts: Vec<Alert>) {
        self.queue.extend(alerts);
        let excess = self.queue.len().saturating_sub(MAX_UNSENT);
        self.queue.drain(..excess);
        self.dropped += excess;
    }
}
