//! The way from the scheduler to a thread: first the locks and a permit, then the gate of a pool that has one.
//!
//! Claims are made in the order of admission, which is therefore the order at each lock. Each function that gives an
//! `Option<Outcome>` gives one only if the assignment has ended, and none if it goes on elsewhere.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use flyball_json::Value;

use super::Runner;
use super::suspension::{Resumed, Suspended};
use crate::error::{JobError, MessageError};
use crate::executor::PoolPermit;
use crate::locks::{ClaimRequest, LockClaim, Requester};
use crate::message::{DetachedOrigin, Message, Origin};
use crate::scheduler::{Assignment, Operation, Outcome, Ticket};
use crate::stage::{BoundedPool, Stage};

const PERMISSION_POLL: Duration = Duration::from_millis(100);

/// An assignment, and its claim if it needs one.
pub(super) struct Admitted {
    pub assignment: Assignment,
    /// An error if the names of its locks could not be worked out.
    pub claim: Result<Option<LockClaim>, MessageError>,
}

/// An assignment at the gate of a bounded pool.
struct PoolTask {
    runner: Arc<Runner>,
    priority: f64,
    assignment: Assignment,
    claim: Option<LockClaim>,
}

impl PoolTask {
    fn start(self, permit: PoolPermit) {
        let Self { runner, priority, assignment, claim } = self;
        let executor = runner.executor(assignment.ticket.executor).clone();
        executor.run(priority, Box::new(move || runner.run_assignment(assignment, claim, Some(permit))));
    }
}

impl Runner {
    /// Called under the scheduler's lock.
    pub(super) fn with_claim(&self, assignment: Assignment, now: Instant) -> Admitted {
        let stage = &self.stages[assignment.ticket.stage];
        // A task must be known to be busy, and to have its place, in a call that needs no lock too.
        let needs_place = stage.action.is_async()
            && !stage.awaits_groups
            && self.parent_claim().is_some_and(LockClaim::has_place);
        if stage.locks.is_none() && stage.permits.is_none() && !needs_place {
            return Admitted { assignment, claim: Ok(None) };
        }
        let claim = match &assignment.operation {
            Operation::Pull => {
                self.claim(stage, &Message::new(0, Value::Null), &DetachedOrigin::default(), now).map(Some)
            }
            Operation::Process(batches) if assignment.is_for_head_stage() => {
                let batch = &batches[0].batch;
                self.claim(stage, &batch.messages[0], &*batch.origin, now).map(Some)
            }
            _ => Ok(None),
        };
        Admitted { assignment, claim }
    }

    fn claim(
        &self,
        stage: &Stage,
        message: &Message,
        origin: &dyn Origin,
        now: Instant,
    ) -> Result<LockClaim, MessageError> {
        let names = match &stage.locks {
            Some(locks) => locks.names(message, origin)?,
            None => Vec::new(),
        };
        let requester = Requester {
            step: stage.step.name.clone(),
            location: origin.location(message.record()),
            since: now,
        };
        let request =
            ClaimRequest { names, permits: stage.permits.clone(), is_transaction: false, requester };
        let (claim, blocker) = self.runtime.locks().claim(request, self.parent_claim());
        if let Some(blocker) = blocker {
            stage.step.obstacles.record_wait(blocker);
        }
        Ok(claim)
    }

    /// The claim of the message that a scope runs for.
    pub(super) fn parent_claim(&self) -> Option<&LockClaim> {
        self.parent.as_ref()?.claim.as_ref()
    }

    pub(super) fn submit(self: &Arc<Self>, ticket: &Ticket, admitted: Admitted) -> Option<Outcome> {
        let Admitted { assignment, claim } = admitted;
        match claim {
            Ok(None) => self.send_to_executor(assignment, None),
            Ok(Some(claim)) => {
                let resumed = self.poll_or_suspend(ticket, Suspended::ForClaim(assignment, claim))?;
                self.resume(resumed, false)
            }
            Err(error) => self.reject(assignment, error),
        }
    }

    /// Goes on with work that has stopped waiting. `is_on_its_executor` says that it may run right here.
    pub(super) fn resume(self: &Arc<Self>, resumed: Resumed, is_on_its_executor: bool) -> Option<Outcome> {
        let (assignment, claim) = match resumed {
            Resumed::Done(outcome) => return Some(outcome),
            Resumed::Refused(assignment, error) => return self.reject(assignment, error),
            Resumed::Granted(assignment, claim) => (assignment, claim),
        };
        let stage = assignment.ticket.stage;
        let is_shed = self.scheduler.lock().shed_if_stopped(stage, &self.stages);
        if is_shed {
            Some(Outcome { is_shed: true, ..Outcome::default() })
        } else if is_on_its_executor && self.stages[stage].bounded_pool.is_none() {
            self.execute(&assignment.ticket, assignment.operation, Some(claim))
        } else {
            self.send_to_executor(assignment, Some(claim))
        }
    }

    /// Submits an assignment again in a while. It takes no thread meanwhile.
    pub(super) fn defer(
        self: &Arc<Self>,
        assignment: Assignment,
        claim: Option<LockClaim>,
    ) -> Option<Outcome> {
        let executor = self.executor(assignment.ticket.executor);
        let runner = Arc::downgrade(self);
        let submit = move || {
            if let Some(runner) =
                runner.upgrade().filter(|runner| !runner.suspensions.cancelled.load(Relaxed))
            {
                runner.run_and_continue(&assignment.ticket.clone(), || {
                    runner.send_to_executor(assignment, claim)
                });
            }
        };
        executor.run_after(PERMISSION_POLL, Box::new(submit));
        None
    }

    fn send_to_executor(
        self: &Arc<Self>,
        assignment: Assignment,
        claim: Option<LockClaim>,
    ) -> Option<Outcome> {
        if let Some(pool) = &self.stages[assignment.ticket.stage].bounded_pool
            && matches!(assignment.operation, Operation::Process(_))
            && assignment.is_for_head_stage()
        {
            return self.send_to_bounded_pool(pool, assignment, claim);
        }
        let runner = self.clone();
        let executor = self.executor(assignment.ticket.executor);
        executor.run(0.0, Box::new(move || runner.run_assignment(assignment, claim, None)));
        None
    }

    fn send_to_bounded_pool(
        self: &Arc<Self>,
        pool: &BoundedPool,
        mut assignment: Assignment,
        claim: Option<LockClaim>,
    ) -> Option<Outcome> {
        let Operation::Process(batches) = &mut assignment.operation else {
            unreachable!("only messages go through a pool's gate")
        };
        let batch = &mut batches[0].batch;
        batch.detach_first();
        let priority = match &pool.rank {
            Some(rank) => rank.priority(&batch.messages[0], &*batch.origin),
            None => Ok(0.0),
        };
        let priority = match priority {
            Ok(priority) => priority,
            Err(error) => return self.reject(assignment, error),
        };
        let task = PoolTask { runner: self.clone(), priority, assignment, claim };
        let Err(refused) = pool.gate.enter(task, PoolTask::start) else { return None };
        drop(refused.claim);
        let reason =
            format_args!("the pool `{}` is full; raise its `capacity`, or set `when_full: wait`", pool.name);
        self.reject(refused.assignment, MessageError::new("rejected", 503, reason))
    }

    /// Fails an assignment's message without running it, or the job if it has no message.
    fn reject(&self, assignment: Assignment, error: MessageError) -> Option<Outcome> {
        let Assignment { ticket, operation } = assignment;
        let stage = &self.stages[ticket.stage];
        let now = self.runtime.now();
        let Operation::Process(mut batches) = operation else {
            return Some(JobError::Fatal(format!("{error} (in step `{}`)", stage.step.name)).into());
        };
        self.record_dequeue(&batches, now);
        let mut batch = batches.remove(0).batch;
        let mut context = stage.begin_invocation(&mut batch, 1);
        let message = context.take()?;
        context.fail(&message, error);
        let output = stage.end_invocation(context);
        stage.step.received.fetch_add(1, Relaxed);
        let mut router = self.router(&ticket, now);
        router.route(ticket.stage, batch, output);
        Some(router.into_outcome())
    }
}
