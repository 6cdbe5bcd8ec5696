//! What the engine offers a message in an asynchronous operator: time, locks, tuning and inner steps.
//!
//! A context holds its message's claim, so the locks are released only when every clone is gone.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{InnerSteps, ScopeRun, StepTuning};
use crate::change::Change;
use crate::error::{MessageError, Retryability};
use crate::executor::Executor;
use crate::locks::{ClaimRequest, LockClaim, Permits, Place, Requester};
use crate::message::{Batch, Message, Origin, RepeatState, ScopeData};

/// How often a call that blocks its thread looks whether its job has ended.
const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Serves one message of an [`AsyncOperator`](crate::AsyncOperator).
#[derive(Clone)]
pub struct CallContext {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) tuning: StepTuning,
    /// Present if an attempt blocks a thread of its pool. It is set when the job has ended.
    pub(crate) blocking_cancelled: Option<Arc<AtomicBool>>,
    /// The innermost claim that the message has, here or in a step around this one.
    pub(crate) claim: Option<LockClaim>,
    pub(crate) inner_steps: Option<Arc<dyn InnerSteps>>,
    pub(crate) repeat_state: Option<Arc<RepeatState>>,
}

/// What a message can wait for while it is in a step.
pub enum LockTarget {
    /// The lock with this name.
    Lock(Arc<str>),
    /// One of these permits.
    Permit(Arc<Permits>),
    /// The same, and the locks that are taken meanwhile stay held as long as the permit.
    Transaction(Arc<Permits>),
}

struct Timer {
    has_fired: bool,
    waker: Option<Waker>,
}

struct Unpark(Thread);

impl CallContext {
    /// The time.
    pub fn now(&self) -> Instant {
        self.tuning.now()
    }

    /// What the message's earlier rounds have left, in a step that repeats.
    pub fn repeat_state(&self) -> Option<&Arc<RepeatState>> {
        self.repeat_state.as_ref()
    }

    /// The step's tuning.
    pub fn tuning(&self) -> &StepTuning {
        &self.tuning
    }

    /// Runs one attempt at a call, and lets the step's concurrency limit learn from it.
    pub async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, MessageError>>,
    ) -> Result<T, MessageError> {
        let attempt = self.tuning.start();
        let result = match &self.blocking_cancelled {
            Some(cancelled) => block_on(call, cancelled),
            None => call.await,
        };
        attempt.finish(result.as_ref().err());
        if result.as_ref().is_err_and(|error| error.retryability() == Retryability::Overloaded) {
            self.claim.iter().for_each(LockClaim::note_overload);
        }
        result
    }

    /// Waits for `resource`. It is held until the context that this gives, and all that it has started, is dropped.
    pub async fn acquire(
        &self,
        resource: LockTarget,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Self, MessageError> {
        let is_transaction = matches!(resource, LockTarget::Transaction(_));
        let (names, permits) = match resource {
            LockTarget::Lock(name) => (vec![name], None),
            LockTarget::Permit(permits) | LockTarget::Transaction(permits) => (Vec::new(), Some(permits)),
        };
        let requester = Requester {
            step: self.tuning.step.name.clone(),
            location: origin.location(message.record()),
            since: self.now(),
        };
        let request = ClaimRequest { names, permits, is_transaction, requester };
        let (claim, _) = self.tuning.runtime.locks().claim(request, self.claim.as_ref());
        poll_fn(|context| claim.poll(context)).await?;
        Ok(Self { claim: Some(claim), ..self.clone() })
    }

    /// Keeps the message's locks and permit held, for what has to be cleared up after it.
    pub fn claim(&self) -> Option<LockClaim> {
        self.claim.clone()
    }

    /// A context that holds no locks, for work that is put off until after the message has left the step.
    #[must_use]
    pub fn without_claim(&self) -> Self {
        Self { claim: None, ..self.clone() }
    }

    /// A context whose inner steps leave `place` while they wait for a lock or a permit.
    #[must_use]
    pub fn in_place(&self, place: Arc<dyn Place>) -> Self {
        let claim = LockClaim::for_place(self.tuning.runtime.locks().clone(), place, self.claim.as_ref());
        Self { claim: Some(claim), ..self.clone() }
    }

    /// Takes note of a setting that the step has changed by itself.
    pub fn record(&self, change: Change) {
        self.tuning.runtime.record(change);
    }

    /// How many runs of the inner steps keep the pool busy that the step names, if it names one.
    pub fn pool_capacity(&self) -> Option<usize> {
        self.inner_steps.as_ref()?.pool_capacity()
    }

    /// The threads of the pool that runs the step's inner steps.
    pub fn inner_threads(&self) -> usize {
        match &self.inner_steps {
            Some(inner_steps) => inner_steps.threads(),
            None => self.executor.threads(),
        }
    }

    /// Runs the step's inner steps for `message`: on their pool, or `in_caller` on the step's own threads.
    pub fn run_steps(
        &self,
        message: &Message,
        origin: &dyn Origin,
        scope_data: Option<ScopeData>,
        in_caller: bool,
    ) -> ScopeRun {
        let inner_steps = self.inner_steps.as_ref().expect("the step has inner steps");
        inner_steps.run(Batch::scope_input(message, origin, scope_data), self.claim(), in_caller)
    }

    /// A future that is ready once `wait` has passed, counted from this call. Until then the message is on
    /// the delayed queue of the threads that own its port.
    pub fn sleep(&self, wait: Duration) -> impl Future<Output = ()> + Send + use<> {
        let timer = Arc::new(Mutex::new(Timer { has_fired: wait.is_zero(), waker: None }));
        if !wait.is_zero() {
            let timer = timer.clone();
            self.executor.run_after(wait, Box::new(move || fire(&timer)));
        }
        poll_fn(move |context| {
            let mut timer = timer.lock();
            if timer.has_fired {
                return Poll::Ready(());
            }
            timer.waker = Some(context.waker().clone());
            Poll::Pending
        })
    }
}

fn fire(timer: &Mutex<Timer>) {
    let mut timer = timer.lock();
    timer.has_fired = true;
    let waker = timer.waker.take();
    drop(timer);
    if let Some(waker) = waker {
        waker.wake();
    }
}

fn block_on<T>(
    call: impl Future<Output = Result<T, MessageError>>,
    cancelled: &AtomicBool,
) -> Result<T, MessageError> {
    let mut call = pin!(call);
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    while !cancelled.load(Relaxed) {
        match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park_timeout(CANCEL_CHECK_INTERVAL),
        }
    }
    Err(MessageError::new("cancelled", 499, "the job has ended"))
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
