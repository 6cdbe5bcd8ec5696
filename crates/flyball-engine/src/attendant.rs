//! What the engine does for a message that waits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use flyball_pool::control::Outcome;
use parking_lot::Mutex;

use crate::tally::Tally;
use crate::{Executor, Failure, Outlook, Runtime};

/// The longest that a thread which a call occupies overlooks the end of its job.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

/// Serves one message of a [`Waiter`](crate::Waiter).
#[derive(Clone)]
pub struct Attendant {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) step: Arc<Tally>,
    /// For a call that occupies a thread of its pool: whether the job has ended.
    pub(crate) occupies: Option<Arc<AtomicBool>>,
}

#[derive(Default)]
struct Alarm {
    rung: bool,
    sleeper: Option<Waker>,
}

struct Unpark(Thread);

impl Attendant {
    /// The time.
    pub fn now(&self) -> Instant {
        self.runtime.now()
    }

    /// Whether the step has more in progress than it would without tuning, so that an overload is the
    /// runtime's own doing.
    pub fn has_dared(&self) -> bool {
        self.step.level().has_dared(self.step.in_progress())
    }

    /// Runs one attempt at a call, and lets the step's level learn from it.
    pub async fn attempt<T>(&self, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let attempt = self.step.tell(&*self.runtime, |controller| controller.started(self.now()));
        let result = match &self.occupies {
            Some(cancelled) => block_on(call, cancelled),
            None => call.await,
        };
        let outcome = match result.as_ref().map_err(Failure::outlook) {
            Ok(_) => Outcome::Success,
            Err(Outlook::Overloaded) => Outcome::Overloaded,
            Err(_) => Outcome::Failed,
        };
        if let Some(attempt) = attempt {
            self.step.tell(&*self.runtime, |controller| controller.finished(attempt, outcome, self.now()));
        }
        result
    }

    /// A future that is ready once `wait` has passed, counted from this call. Until then the message is on
    /// the delayed queue of the threads that own its port.
    pub fn sleep(&self, wait: Duration) -> impl Future<Output = ()> + Send + use<> {
        let alarm = Arc::new(Mutex::new(Alarm { rung: wait.is_zero(), sleeper: None }));
        if !wait.is_zero() {
            let alarm = alarm.clone();
            let ring = move || {
                let before = std::mem::replace(&mut *alarm.lock(), Alarm { rung: true, sleeper: None });
                before.sleeper.into_iter().for_each(Waker::wake);
            };
            self.executor.run_after(wait, Box::new(ring));
        }
        poll_fn(move |context| {
            let mut alarm = alarm.lock();
            if alarm.rung {
                return Poll::Ready(());
            }
            alarm.sleeper = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

fn block_on<T>(call: impl Future<Output = Result<T, Failure>>, cancelled: &AtomicBool) -> Result<T, Failure> {
    let (mut call, waker) = (pin!(call), Waker::from(Arc::new(Unpark(thread::current()))));
    while !cancelled.load(Relaxed) {
        match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park_timeout(CANCEL_CHECK),
        }
    }
    Err(Failure::new("cancelled", 499, "the job has ended"))
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
