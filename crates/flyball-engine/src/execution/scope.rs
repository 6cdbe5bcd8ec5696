//! Scope runs: the steps inside a step, run for one message.
//!
//! All runs share the stages, but each has a scheduler of its own. So order, back-pressure and the end of input
//! work inside a run as in a job, and one run never queues behind another.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use flyball_json::Value;
use parking_lot::Mutex;

use super::Runner;
use crate::error::{JobError, MessageError};
use crate::executor::Executor;
use crate::locks::LockClaim;
use crate::message::Batch;
use crate::runtime::Runtime;
use crate::scheduler::{QueuedBatch, Ticket};
use crate::stage::{SCOPE_EXECUTOR, ScopePlan};
use crate::step::{InnerSteps, ScopeRun};

/// What the runner of a scope knows of the message that it works for.
pub(super) struct ScopeParent {
    pub executor: Arc<dyn Executor>,
    pub claim: Option<LockClaim>,
    /// Whether a call in progress blocks one of the threads of `executor`.
    pub calls_block_thread: bool,
    job: Weak<Runner>,
    waker: Mutex<Option<Waker>>,
}

/// Starts scope runs for one message of the step around them.
struct ScopeLauncher {
    scope: Arc<ScopePlan>,
    /// The threads of the step itself.
    executor: Arc<dyn Executor>,
    is_on_named_pool: bool,
    runtime: Arc<dyn Runtime>,
    job: Weak<Runner>,
}

/// The future behind a [`ScopeRun`].
struct ScopeFuture {
    runner: Arc<Runner>,
    /// Taken at the first poll.
    input: Option<Batch>,
    /// Whether the thread that polls this is one of those that are to run it.
    runs_on_polling_thread: bool,
}

impl Runner {
    /// The steps inside the stage of `ticket`, if it has any.
    pub(super) fn inner_steps(self: &Arc<Self>, ticket: &Ticket) -> Option<Arc<dyn InnerSteps>> {
        let scope = self.stages[ticket.stage].scope.clone()?;
        let job = match &self.parent {
            Some(parent) => parent.job.clone(),
            None => Arc::downgrade(self),
        };
        Some(Arc::new(ScopeLauncher {
            scope,
            executor: self.executor(ticket.executor).clone(),
            is_on_named_pool: self.is_on_named_pool(ticket),
            runtime: self.runtime.clone(),
            job,
        }))
    }
}

impl ScopeParent {
    pub fn wake(&self) {
        let waker = self.waker.lock().take();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl InnerSteps for ScopeLauncher {
    fn threads(&self) -> usize {
        self.scope.pool.as_ref().unwrap_or(&self.executor).threads()
    }

    fn pool_capacity(&self) -> Option<usize> {
        let pool = self.scope.pool.as_ref().filter(|_| self.scope.is_pool_named)?;
        // A pool that sizes itself has to see that work is waiting.
        Some(pool.threads() + usize::from(pool.is_tuned()))
    }

    fn run(&self, input: Batch, claim: Option<LockClaim>, in_caller: bool) -> ScopeRun {
        let pool = if in_caller { None } else { self.scope.pool.as_ref() };
        let is_on_named_pool = if pool.is_some() { self.scope.is_pool_named } else { self.is_on_named_pool };
        // Statements that wait for each other's transactions could take every thread that a commit needs.
        let is_in_transaction = claim.as_ref().is_some_and(LockClaim::is_in_transaction);
        let parent = ScopeParent {
            executor: pool.unwrap_or(&self.executor).clone(),
            claim,
            calls_block_thread: is_on_named_pool && !is_in_transaction,
            job: self.job.clone(),
            waker: Mutex::default(),
        };
        let runner = Runner::new(&self.scope.plan, Some(parent), self.runtime.clone());
        ScopeRun::new(ScopeFuture { runner, input: Some(input), runs_on_polling_thread: pool.is_none() })
    }
}

impl ScopeFuture {
    fn parent(&self) -> &ScopeParent {
        self.runner.parent.as_ref().expect("the runner of a scope has a parent")
    }

    fn start(&self, input: Batch) {
        let input = QueuedBatch::unmetered(0, input, SCOPE_EXECUTOR);
        let admitted = self.runner.advance(|scheduler| scheduler.push_input(input));
        if self.runs_on_polling_thread {
            self.runner.run_on_this_thread(admitted);
        } else {
            self.runner.submit_all(admitted);
        }
    }

    /// The error of the outer message. Anything but the failure of an inner message also fails the job.
    fn propagate(&self, error: JobError) -> MessageError {
        if let JobError::Unhandled { step, error, .. } = error {
            return error.with_context(format_args!(" (in step `{step}`)"));
        }
        let message_error = MessageError::new("runtime", 500, &error);
        if let Some(job) = self.parent().job.upgrade() {
            job.update(|scheduler| scheduler.abandon(error));
        }
        message_error
    }
}

impl Future for ScopeFuture {
    type Output = Result<Vec<Value>, MessageError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(input) = self.input.take() {
            self.start(input);
        }
        let mut scheduler = self.runner.scheduler.lock();
        if !scheduler.is_over() {
            *self.parent().waker.lock() = Some(context.waker().clone());
            return Poll::Pending;
        }
        let error = scheduler.error();
        let results = scheduler.take_gathered();
        drop(scheduler);
        match error {
            Some(error) => Poll::Ready(Err(self.propagate(error))),
            None => Poll::Ready(Ok(results)),
        }
    }
}

impl Drop for ScopeFuture {
    fn drop(&mut self) {
        self.runner.scheduler.lock().abandon(JobError::Cancelled);
        self.runner.suspensions.cancel_all();
    }
}
