//! Waiting out an outage of the database server.
//!
//! Each thread with a connection retries by itself. The outage lasts while any of them does, and is reported once for all.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// Well below a node's lease, so that all nodes are back before the first may expire the others.
const MAX_PAUSE: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(30);
/// How much longer a process waits once it is to stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// How a process [waits for its state](crate::Store::wait_out_outages).
pub struct OutagePolicy {
    /// The longest outage that it waits out. None stands for any.
    pub timeout: Option<Duration>,
    /// Once this is set, it waits only a few seconds more.
    pub must_stop: Arc<AtomicBool>,
    /// Is told what happens. It must not use the store.
    pub report: Box<dyn Fn(OutageEvent) + Send>,
}

/// Something for the log. It displays as a line that has no credentials.
#[derive(Clone, Debug)]
pub enum OutageEvent {
    /// An outage has begun, or still lasts.
    Waiting(Error),
    /// It has ended, after so long.
    Ended(Duration),
    /// This node had lost its lease, and is now a new one.
    Rejoined,
    /// So many messages had locks that others may have been given since.
    LocksLost(usize),
}

/// What the threads of one store know of its server.
#[derive(Default)]
pub(crate) struct Outages(Mutex<State>);

#[derive(Default)]
struct State {
    /// Without one, nothing is retried.
    policy: Option<OutagePolicy>,
    current: Option<Outage>,
    is_closing: bool,
    /// Why the store is of no more use.
    failure: Option<Error>,
}

struct Outage {
    cause: Error,
    waiting_threads: usize,
    began: Instant,
    last_warning: Option<Instant>,
    stop_requested: Option<Instant>,
}

/// One thread's failed attempts in a row. Dropping it says that they are over.
pub(crate) struct Backoff {
    outages: Arc<Outages>,
    /// None if the next attempt is made at once, and with no report.
    pause: Option<Duration>,
    is_waiting: bool,
}

impl Outages {
    pub fn set_policy(&self, policy: Option<OutagePolicy>) {
        self.0.lock().policy = policy;
    }

    pub fn has_policy(&self) -> bool {
        self.0.lock().policy.is_some()
    }

    pub fn prepare_to_close(&self) {
        self.0.lock().is_closing = true;
    }

    /// The cause of the outage, if there is one.
    pub fn current(&self) -> Option<Error> {
        self.0.lock().current.as_ref().map(|outage| outage.cause.clone())
    }

    pub fn failure(&self) -> Option<Error> {
        self.0.lock().failure.clone()
    }

    /// Ends all use of the store. Gives the first reason that there has been for that.
    pub fn fail(&self, error: Error) -> Error {
        self.0.lock().failure.get_or_insert(error).clone()
    }

    /// Whether an attempt that is under way is no longer worth waiting for.
    #[cfg(feature = "postgres")]
    pub fn should_give_up(&self) -> bool {
        let State { policy, current, is_closing, failure } = &mut *self.0.lock();
        let (Some(outage), Some(policy)) = (current, policy) else { return failure.is_some() };
        failure.is_some() || outage.reason_to_give_up(policy, *is_closing).is_some()
    }

    pub fn report(&self, event: OutageEvent) {
        if let Some(policy) = &self.0.lock().policy {
            (policy.report)(event);
        }
    }
}

impl Backoff {
    pub fn new(outages: &Arc<Outages>) -> Self {
        Self { outages: outages.clone(), pause: Some(FIRST_PAUSE), is_waiting: false }
    }

    /// For a connection that has been idle, and so may have been lost in an outage that is long over.
    pub fn with_free_retry(outages: &Arc<Outages>) -> Self {
        Self { outages: outages.clone(), pause: None, is_waiting: false }
    }

    /// Waits until the next attempt is due, or gives the reason why there is none.
    fn wait(&mut self, error: Error) -> Result<(), Error> {
        let mut state = self.outages.0.lock();
        let State { policy, current, is_closing, failure } = &mut *state;
        if let Some(failure) = failure {
            return Err(failure.clone());
        }
        let Some(policy) = policy.as_ref().filter(|_| error.may_pass()) else {
            // An outage that ends in such an error, as in a refused login, has not been waited out.
            return Err(if self.is_waiting { failure.insert(error).clone() } else { error });
        };
        let Some(pause) = self.pause else {
            self.pause = Some(FIRST_PAUSE);
            return Ok(());
        };

        let outage = current.get_or_insert_with(|| Outage::new(error.clone()));
        outage.cause = error;
        if !self.is_waiting {
            self.is_waiting = true;
            outage.waiting_threads += 1;
        }
        if let Some(error) = outage.reason_to_give_up(policy, *is_closing) {
            return Err(failure.insert(error).clone());
        }
        if outage.last_warning.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
            outage.last_warning = Some(Instant::now());
            (policy.report)(OutageEvent::Waiting(outage.cause.clone()));
        }
        drop(state);

        std::thread::sleep(pause);
        self.pause = Some(MAX_PAUSE.min(pause * 2));
        Ok(())
    }

    /// After `error`, makes attempts until one succeeds.
    pub fn retry<T>(
        &mut self,
        mut error: Error,
        mut attempt: impl FnMut() -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            self.wait(error)?;
            match attempt() {
                Ok(value) => return Ok(value),
                Err(next) => error = next,
            }
        }
    }
}

impl Drop for Backoff {
    fn drop(&mut self) {
        if !self.is_waiting {
            return;
        }
        let mut state = self.outages.0.lock();
        let ended = state.current.take_if(|outage| {
            outage.waiting_threads -= 1;
            outage.waiting_threads == 0
        });
        if let (Some(outage), Some(policy), None) = (ended, &state.policy, &state.failure) {
            (policy.report)(OutageEvent::Ended(outage.began.elapsed()));
        }
    }
}

impl Outage {
    fn new(cause: Error) -> Self {
        Self { cause, waiting_threads: 0, began: Instant::now(), last_warning: None, stop_requested: None }
    }

    fn reason_to_give_up(&mut self, policy: &OutagePolicy, is_closing: bool) -> Option<Error> {
        if is_closing || policy.must_stop.load(Relaxed) {
            self.stop_requested.get_or_insert_with(Instant::now);
        }
        let reason = if self.stop_requested.is_some_and(|time| time.elapsed() > STOP_TIMEOUT) {
            "stopped waiting for it".into()
        } else {
            format!("gave up after {:?}", policy.timeout.filter(|&timeout| self.began.elapsed() > timeout)?)
        };
        Some(Error::new(self.cause.kind(), format_args!("{}; {reason}", self.cause)))
    }
}

impl fmt::Display for OutageEvent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiting(cause) => write!(formatter, "{cause}; retrying until it answers"),
            Self::Ended(duration) => {
                write!(formatter, "connected to the state again after {:.1} s", duration.as_secs_f64())
            }
            Self::Rejoined => {
                formatter.write_str("this node had lost its lease, and has rejoined as a new one")
            }
            Self::LocksLost(count) => write!(
                formatter,
                "{count} of the messages in progress had locks, which other nodes may have had meanwhile"
            ),
        }
    }
}
