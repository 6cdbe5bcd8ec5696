//! What the engine does for a message that waits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use flyball_pool::control::Outcome;
use parking_lot::Mutex;

use crate::locks::{Claimant, Request};
use crate::run::{Caller, Runner};
use crate::stage::Inside;
use crate::tally::Tally;
use crate::{
    Ack, Batch, Claim, Executor, Message, MessageError, Origin, Permits, Retryability, Runtime, ScopeData,
    Unit,
};

/// The longest that a thread which a call occupies overlooks the end of its job.
const CANCEL_CHECK: Duration = Duration::from_millis(50);

/// Serves one message of a [`AsyncOperator`](crate::Waiter).
#[derive(Clone)]
pub struct CallContext {
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) step: Arc<Tally>,
    /// For a call that occupies a thread of its pool: whether the job has ended.
    pub(crate) occupies: Option<Arc<AtomicBool>>,
    /// The innermost claim that the message has, here or in a step around this one.
    pub(crate) claim: Option<Claim>,
    pub(crate) inside: Option<Arc<Inside>>,
    pub(crate) is_on_named_pool: bool,
    pub(crate) job: Weak<Runner>,
}

/// What a message can wait for while it is in a step.
pub enum Resource {
    /// The lock with this name.
    Lock(Arc<str>),
    /// One of these places.
    Permit(Arc<Permits>),
    /// The same, and the locks that are taken meanwhile stay held as long as the place.
    Transaction(Arc<Permits>),
}

#[derive(Default)]
struct Alarm {
    rung: bool,
    sleeper: Option<Waker>,
}

struct Unpark(Thread);

impl CallContext {
    /// The time.
    pub fn now(&self) -> Instant {
        self.runtime.now()
    }

    /// Whether the step has more in progress than it would without tuning, so that an overload is the
    /// runtime's own doing.
    pub fn is_probing(&self) -> bool {
        self.step.level().is_probing(self.step.in_progress())
    }

    /// Runs one attempt at a call, and lets the step's level learn from it.
    pub async fn attempt<T>(
        &self,
        call: impl Future<Output = Result<T, MessageError>>,
    ) -> Result<T, MessageError> {
        let attempt = self.step.tell(&*self.runtime, |controller| controller.started(self.now()));
        let result = match &self.occupies {
            Some(cancelled) => block_on(call, cancelled),
            None => call.await,
        };
        let outcome = match result.as_ref().map_err(MessageError::retryability) {
            Ok(_) => Outcome::Success,
            Err(Retryability::Overloaded) => Outcome::Overloaded,
            Err(_) => Outcome::Failed,
        };
        if let Some(attempt) = attempt {
            self.step.tell(&*self.runtime, |controller| controller.finished(attempt, outcome, self.now()));
        }
        result
    }

    /// Waits for `want`. It is held until the attendant that this gives, and all that it has started, is dropped.
    pub async fn acquire(
        &self,
        want: Resource,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Self, MessageError> {
        let (names, places, keeps) = match want {
            Resource::Lock(name) => (vec![name], None, false),
            Resource::Permit(places) => (Vec::new(), Some(places), false),
            Resource::Transaction(places) => (Vec::new(), Some(places), true),
        };
        let claimant =
            Claimant { step: self.step.clone(), message: origin.place(message.record()), since: self.now() };
        let claim =
            self.runtime.locks().claim(Request { names, places, keeps, claimant }, self.claim.as_ref());
        poll_fn(|context| claim.poll(context)).await?;
        Ok(Self { claim: Some(claim), ..self.clone() })
    }

    /// Keeps the message's locks and place held, for what has to be cleared up after it.
    pub fn claim(&self) -> Option<Claim> {
        self.claim.clone()
    }

    /// An attendant that keeps nothing held, for work that is put off until after the message has left the step.
    #[must_use]
    pub fn without_claim(&self) -> Self {
        Self { claim: None, ..self.clone() }
    }

    /// The threads of the pool that runs the step's inner steps.
    pub fn inner_threads(&self) -> usize {
        self.inside.as_ref().and_then(|inside| inside.pool.as_ref()).unwrap_or(&self.executor).threads()
    }

    /// Runs the step's inner steps for `message`: on their pool, or `in_caller` on the step's own threads.
    pub fn run_steps(
        &self,
        message: &Message,
        origin: &dyn Origin,
        scope_data: Option<ScopeData>,
        in_caller: bool,
    ) -> Unit {
        let inside = self.inside.as_ref().expect("the step has inner steps");
        let (mut message, mut origin) = message.detach(origin);
        (message.link, origin.scope_data) = (None, scope_data);
        let input =
            Batch { origin: Arc::new(origin), ack: Ack::none(), messages: [message].into(), encoded: None };
        let pool = inside.pool.as_ref().filter(|_| !in_caller);
        // Statements that wait for each other's transactions could take every thread that a commit needs.
        let is_in_transaction = self.claim.as_ref().is_some_and(Claim::is_kept);
        let caller = Caller {
            executor: pool.unwrap_or(&self.executor).clone(),
            claim: self.claim(),
            occupies: !is_in_transaction && pool.map_or(self.is_on_named_pool, |_| inside.is_pool_named),
            job: self.job.clone(),
            waker: Mutex::default(),
        };
        Unit::new(&inside.plan, input, caller, pool.is_none(), self.runtime.clone())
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

fn block_on<T>(
    call: impl Future<Output = Result<T, MessageError>>,
    cancelled: &AtomicBool,
) -> Result<T, MessageError> {
    let (mut call, waker) = (pin!(call), Waker::from(Arc::new(Unpark(thread::current()))));
    while !cancelled.load(Relaxed) {
        match call.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park_timeout(CANCEL_CHECK),
        }
    }
    Err(MessageError::new("cancelled", 499, "the job has ended"))
}

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
