//! Execution: carries out the scheduler's assignments on their threads, and reports their outcomes to it.
//!
//! No operator or writer runs under the scheduler's lock, and a panic in one fails only its own job.

mod admission;
mod async_operator;
mod compute;
mod router;
mod scope;
mod sink;
mod snapshot;
mod source;
mod stateful;
mod suspension;
mod tick;

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::error::JobError;
use crate::executor::{Executor, PoolPermit};
use crate::locks::LockClaim;
use crate::runtime::{Permission, Runtime};
use crate::scheduler::{Assignment, Operation, Outcome, QueuedBatch, Scheduler, Ticket};
use crate::stage::{Action, ExecutorId, Plan, QueueBypass, SCOPE_EXECUTOR, Stage};
use admission::Admitted;
use router::Router;
use scope::ScopeParent;
use suspension::Suspensions;

/// What all the threads of one job, or of one scope run, share.
pub(crate) struct Runner {
    pub stages: Arc<[Stage]>,
    pub scheduler: Mutex<Scheduler>,
    /// Notified when the job is over.
    pub state_changed: Condvar,
    pub suspensions: Suspensions,
    /// Whether it has had work since a tick last found it idle. It changes only under the scheduler's lock.
    pub is_active: AtomicBool,
    /// Called whenever a barrier has passed all steps.
    pub on_barrier_completed: OnceLock<Box<dyn Fn() + Send + Sync>>,
    executors: Arc<[Arc<dyn Executor>]>,
    pub runtime: Arc<dyn Runtime>,
    /// Present for a scope run.
    parent: Option<ScopeParent>,
}

impl Runner {
    pub fn for_job(plan: &Plan, runtime: Arc<dyn Runtime>) -> Arc<Self> {
        Self::new(plan, None, runtime)
    }

    fn new(plan: &Plan, parent: Option<ScopeParent>, runtime: Arc<dyn Runtime>) -> Arc<Self> {
        Arc::new(Self {
            stages: plan.stages.clone(),
            scheduler: Mutex::new(Scheduler::new(&plan.stages)),
            state_changed: Condvar::new(),
            suspensions: Suspensions::default(),
            is_active: true.into(),
            on_barrier_completed: OnceLock::new(),
            executors: plan.executors.clone(),
            runtime,
            parent,
        })
    }

    /// Tells the scheduler of an event that concerns the whole job, and submits the work that it makes possible.
    pub fn update(self: &Arc<Self>, event: impl FnOnce(&mut Scheduler)) {
        self.submit_all(self.advance(|scheduler| {
            event(scheduler);
            scheduler.review_all();
        }));
    }

    /// Tells the scheduler of an event, and gives the work that it makes possible.
    fn advance(&self, event: impl FnOnce(&mut Scheduler)) -> Vec<Admitted> {
        let mut scheduler = self.scheduler.lock();
        let completed = scheduler.completed_barrier();
        event(&mut scheduler);
        let assignments = scheduler.advance(&self.stages);
        let now = self.runtime.now();
        let admitted: Vec<_> =
            assignments.into_iter().map(|assignment| self.with_claim(assignment, now)).collect();
        self.measure(&mut scheduler, now);
        self.notify(&scheduler, &admitted);
        if scheduler.completed_barrier() != completed
            && let Some(listener) = self.on_barrier_completed.get()
        {
            listener();
        }
        admitted
    }

    fn advance_with_outcome(&self, ticket: &Ticket, outcome: Outcome) -> Vec<Admitted> {
        self.advance(|scheduler| scheduler.finish(ticket, outcome, &self.stages))
    }

    fn measure(&self, scheduler: &mut Scheduler, now: Instant) {
        scheduler.measure_load(&self.stages, now, |stage, has_backlog| {
            if has_backlog && stage.step.is_limit_per_run {
                stage.step.has_filled_a_run.store(true, Relaxed);
            }
            // Only the writer knows whether a higher limit would let it start more writes.
            if !stage.action.is_write() {
                stage.step.tune(&*self.runtime, |tuner| tuner.set_backlog(has_backlog, now));
            }
        });
    }

    /// Wakes whoever waits for the job to become active or to be over.
    fn notify(&self, scheduler: &Scheduler, admitted: &[Admitted]) {
        let is_over = scheduler.is_over();
        let is_work = |admitted: &Admitted| {
            !matches!(admitted.assignment.operation, Operation::Pull | Operation::Snapshot(_))
        };
        if !self.is_active.load(Relaxed) && (is_over || admitted.iter().any(is_work)) {
            self.is_active.store(true, Relaxed);
            self.runtime.job_became_active();
        }
        if is_over {
            self.state_changed.notify_all();
        }
        if is_over && let Some(parent) = &self.parent {
            parent.wake();
        }
    }

    /// Submits assignments to their threads, and then those that follow from any that end at once.
    fn submit_all(self: &Arc<Self>, mut admitted: Vec<Admitted>) {
        while !admitted.is_empty() {
            let mut ended = Vec::new();
            for next in admitted.drain(..) {
                let ticket = next.assignment.ticket.clone();
                if let Some(outcome) = self.submit(&ticket, next) {
                    ended.push((ticket, outcome));
                }
            }
            for (ticket, outcome) in ended {
                admitted.extend(self.advance_with_outcome(&ticket, outcome));
            }
        }
    }

    /// The task that an executor runs for an assignment.
    fn run_assignment(
        self: &Arc<Self>,
        assignment: Assignment,
        claim: Option<LockClaim>,
        permit: Option<PoolPermit>,
    ) {
        let Assignment { ticket, operation } = assignment;
        self.run_and_continue(&ticket, || {
            // Released before the outcome is reported, so that the step's next message finds it free.
            let _permit = permit;
            self.execute(&ticket, operation, claim)
        });
    }

    /// Runs `work`, and then the light work further down that it makes possible.
    fn run_and_continue(self: &Arc<Self>, ticket: &Ticket, work: impl FnOnce() -> Option<Outcome>) {
        self.run_on_this_thread(self.run_and_report(ticket, work));
    }

    /// Runs assignments that have no claim, and the light work that follows from them.
    fn run_on_this_thread(self: &Arc<Self>, admitted: Vec<Admitted>) {
        let mut pending = VecDeque::from(admitted);
        while let Some(next) = pending.pop_front() {
            let Assignment { ticket, operation } = next.assignment;
            pending.extend(self.run_and_report(&ticket, || self.execute(&ticket, operation, None)));
        }
    }

    /// Runs `work` and reports its outcome, unless it has to wait. Gives the assignments that this thread is to run
    /// itself, and submits the others.
    fn run_and_report(
        self: &Arc<Self>,
        ticket: &Ticket,
        work: impl FnOnce() -> Option<Outcome>,
    ) -> Vec<Admitted> {
        let outcome = match catch_unwind(AssertUnwindSafe(work)) {
            Ok(Some(outcome)) => outcome,
            Ok(None) => return Vec::new(),
            Err(panic) => panic_error(&*panic).into(),
        };
        let mut admitted = self.advance_with_outcome(ticket, outcome);
        let is_only_one = admitted.len() == 1;
        let own = admitted.extract_if(.., |next| self.can_continue_with(ticket, next, is_only_one)).collect();
        self.submit_all(admitted);
        own
    }

    /// Whether the thread that has just run `finished` should run `next` itself.
    fn can_continue_with(&self, finished: &Ticket, next: &Admitted, is_only_one: bool) -> bool {
        let ticket = &next.assignment.ticket;
        // Only ever further down, so that no thread is kept from the pool's queue for good.
        if ticket.stage <= finished.stage
            || ticket.executor != finished.executor
            || !matches!(next.claim, Ok(None))
        {
            return false;
        }
        let stage = &self.stages[ticket.stage];
        if stage.queue_bypass.as_ref().is_some_and(QueueBypass::is_enabled) {
            return true;
        }
        // A scope run mostly has one thing to do at a time, which is not worth waking another thread for.
        self.parent.is_some() && is_only_one && stage.bounded_pool.is_none() && !self.blocks_thread(ticket)
    }

    /// Carries out an operation. Gives no outcome if it has to wait, and then reports one later.
    fn execute(
        self: &Arc<Self>,
        ticket: &Ticket,
        operation: Operation,
        claim: Option<LockClaim>,
    ) -> Option<Outcome> {
        match self.runtime.permission() {
            Permission::Granted => {}
            Permission::InDoubt => {
                return self.defer(Assignment { ticket: ticket.clone(), operation }, claim);
            }
            Permission::Revoked => return Some(JobError::Cancelled.into()),
        }
        let stage = &self.stages[ticket.stage];
        let now = self.runtime.now();
        let is_end = matches!(operation, Operation::Finish);
        let mut batches = match operation {
            Operation::Pull => return self.pull(ticket, now),
            Operation::Snapshot(barrier) => return Some(snapshot::take(stage, barrier)),
            Operation::Finish if stage.action.is_write() => return Some(sink::finish(stage)),
            Operation::Finish | Operation::Release => Vec::new(),
            Operation::Process(batches) => batches,
        };
        self.record_dequeue(&batches, now);
        self.grant_free_permits(stage);
        let router = self.router(ticket, now);
        let outcome = match &stage.action {
            Action::Write { .. } => {
                let messages = batches.iter().map(|queued| queued.batch.len()).sum();
                stage.step.writes.fetch_add(1, Relaxed);
                let outcome = self.write(ticket, router, batches);
                stage.step.writes.fetch_sub(1, Relaxed);
                stage.write_sizer.record(messages, self.runtime.now() - now);
                Some(outcome)
            }
            Action::Stateful { operator, .. } => {
                Some(stateful::run(router, &mut **operator.lock(), batches, is_end, &*self.runtime))
            }
            Action::Async(operator) => {
                self.start_call(ticket, &**operator, batches.remove(0).batch, claim, now)
            }
            _ => Some(compute::run(router, batches, &*self.runtime)),
        };
        if let Some(bypass) = &stage.queue_bypass {
            bypass.record(self.runtime.now() - now);
        }
        outcome
    }

    fn record_dequeue(&self, batches: &[QueuedBatch], now: Instant) {
        for queued in batches {
            if let Some(queued_at) = queued.queued_at {
                self.stages[queued.to].step.dequeue(queued.batch.len(), queued_at, now);
            }
        }
    }

    fn executor(&self, id: ExecutorId) -> &Arc<dyn Executor> {
        match &self.parent {
            Some(parent) if id == SCOPE_EXECUTOR => &parent.executor,
            _ => &self.executors[id],
        }
    }

    /// Whether this is work of a scope run on the pool that the step around it names.
    fn is_on_named_pool(&self, ticket: &Ticket) -> bool {
        ticket.executor == SCOPE_EXECUTOR
            && self.parent.as_ref().is_some_and(|parent| parent.calls_block_thread)
    }

    fn blocks_thread(&self, ticket: &Ticket) -> bool {
        let stage = &self.stages[ticket.stage];
        stage.blocks_thread || (self.is_on_named_pool(ticket) && stage.action.is_call())
    }

    fn router(&self, ticket: &Ticket, now: Instant) -> Router<'_> {
        Router::new(&self.stages, ticket, now)
    }
}

fn panic_error(panic: &(dyn Any + Send)) -> JobError {
    let reason = match panic.downcast_ref::<String>() {
        Some(reason) => reason,
        None => panic.downcast_ref::<&str>().copied().unwrap_or("no reason given"),
    };
    JobError::Fatal(format!("a step panicked, which is a bug: {reason}"))
}
