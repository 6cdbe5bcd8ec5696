//! A thread that calls back at an interval.

use std::convert::Infallible;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// One call from a [`Monitor`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// The time since the monitor started.
    pub elapsed: Duration,
    /// Whether the monitor is stopping.
    pub is_last: bool,
}

/// Calls back at an interval, and once more when it is stopped or dropped.
///
/// It has a thread of its own, so it keeps reporting when every pool is stuck.
#[derive(Debug)]
#[must_use = "a monitor stops when it is dropped"]
pub struct Monitor {
    /// The thread stops when the sender is dropped.
    running: Option<(Sender<Infallible>, JoinHandle<()>)>,
}

impl Monitor {
    /// Calls `report` at each multiple of `every`, skipping those that pass during a slow call.
    /// A panic in `report` ends the calls.
    ///
    /// # Errors
    ///
    /// If `every` is zero, or the system refuses to start the thread.
    pub fn start(every: Duration, mut report: impl FnMut(Tick) + Send + 'static) -> io::Result<Self> {
        if every.is_zero() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a monitor's interval must be above 0"));
        }
        let start = Instant::now();
        let (keep_going, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("monitor".into()).spawn(move || {
            let mut is_last = false;
            while !is_last {
                let into_interval = Duration::from_nanos_u128(start.elapsed().as_nanos() % every.as_nanos());
                is_last = stopped.recv_timeout(every - into_interval) != Err(RecvTimeoutError::Timeout);
                report(Tick { elapsed: start.elapsed(), is_last });
            }
        })?;
        Ok(Self { running: Some((keep_going, thread)) })
    }

    /// Has the last call made, and waits for it to return.
    pub fn stop(self) {}
}

impl Drop for Monitor {
    fn drop(&mut self) {
        let Some((keep_going, reporter)) = self.running.take() else { return };
        drop(keep_going);
        if reporter.thread().id() != thread::current().id() {
            // The panic hook has already reported a panic.
            let _ = reporter.join();
        }
    }
}
