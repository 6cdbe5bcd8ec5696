//! Carries out the scheduler's assignments on their threads.

mod admit;
mod compute;
mod dispatch;
mod keep;
mod suspend;
mod tick;
mod unit;
mod wait;
mod write;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::gate::Place;
use crate::handover::Handover;
use crate::plan::Plan;
use crate::schedule::{Assignment, Duty, Outcome, Output, Parcel, Scheduler, Ticket};
use crate::stage::{Action, CALLER, ExecutorId, Stage};
use crate::{Claim, Executor, JobError, Pull, Runtime, Task};
use admit::Admitted;
use dispatch::Dispatch;
use suspend::Suspensions;
pub(crate) use unit::Caller;
pub use unit::Unit;

/// What all the threads of one job, or of one unit, share.
pub(crate) struct Runner {
    pub stages: Arc<[Stage]>,
    pub scheduler: Mutex<Scheduler>,
    /// Rings when the job is over, and when its intake closes, stands still or opens.
    pub over: Condvar,
    pub suspensions: Suspensions,
    /// Whether it has had work since a tick last found it still. It changes only under the scheduler's lock.
    pub is_stirred: AtomicBool,
    executors: Arc<[Arc<dyn Executor>]>,
    runtime: Arc<dyn Runtime>,
    caller: Option<Caller>,
}

impl Runner {
    pub fn new(plan: &Plan, caller: Option<Caller>, runtime: Arc<dyn Runtime>) -> Arc<Self> {
        Arc::new(Self {
            stages: plan.stages.clone(),
            scheduler: Mutex::new(Scheduler::new(&plan.stages)),
            over: Condvar::new(),
            suspensions: Suspensions::default(),
            is_stirred: true.into(),
            executors: plan.executors.clone(),
            runtime,
            caller,
        })
    }

    /// Tells the scheduler of an event, and hands out the work that it makes possible.
    pub fn update(self: &Arc<Self>, event: impl FnOnce(&mut Scheduler)) {
        self.hand_out_all(self.advance(event));
    }

    fn hand_out_all(self: &Arc<Self>, mut assignments: Vec<Admitted>) {
        while !assignments.is_empty() {
            let ended: Vec<_> =
                assignments.drain(..).filter_map(|assignment| self.hand_out(assignment)).collect();
            for (ticket, outcome) in ended {
                assignments
                    .extend(self.advance(|scheduler| scheduler.finish(&ticket, outcome, &self.stages)));
            }
        }
    }

    fn advance(&self, event: impl FnOnce(&mut Scheduler)) -> Vec<Admitted> {
        let mut scheduler = self.scheduler.lock();
        event(&mut scheduler);
        let (assignments, now) = (scheduler.advance(&self.stages), self.runtime.now());
        let claims = assignments.iter().map(|assignment| self.claim(assignment, now)).collect::<Vec<_>>();
        scheduler.observe(&self.stages, now, |stage, waiting| {
            // Only the writer knows whether a higher limit would let it start more writes.
            if !matches!(stage.action, Action::Write { .. }) {
                stage.step.tell(&*self.runtime, |controller| controller.set_backlog(waiting, now));
            }
        });
        if scheduler.intake.is_closed() {
            scheduler.note_slack(&self.stages, now);
            self.over.notify_all();
        }
        let is_work = |assignment: &Assignment| !matches!(assignment.duty, Duty::Pull);
        if !self.is_stirred.load(Relaxed) && (scheduler.is_over() || assignments.iter().any(is_work)) {
            self.is_stirred.store(true, Relaxed);
            self.runtime.stirred();
        }
        if scheduler.is_over() {
            self.over.notify_all();
            self.caller.iter().filter_map(|caller| caller.waker.lock().take()).for_each(|waker| waker.wake());
        }
        assignments.into_iter().zip(claims).collect()
    }

    fn perform(
        self: &Arc<Self>,
        Assignment { ticket, duty }: Assignment,
        claim: Option<Claim>,
        place: Option<Place>,
    ) {
        self.conclude(&ticket, || {
            // Given up before the outcome is handed in, so that the step's next message finds it free.
            let _place = place;
            self.work(&ticket, duty, claim)
        });
    }

    fn work(self: &Arc<Self>, ticket: &Ticket, duty: Duty, claim: Option<Claim>) -> Option<Outcome> {
        let (stage, now) = (&self.stages[ticket.station], self.runtime.now());
        let is_end = matches!(duty, Duty::Finish);
        let mut parcels = match duty {
            Duty::Pull => return self.pull(ticket, now),
            Duty::Finish if matches!(stage.action, Action::Write { .. }) => {
                return Some(write::finish(stage));
            }
            Duty::Finish | Duty::Release => Vec::new(),
            Duty::Work(parcels) => parcels,
        };
        self.note_start(&parcels, now);
        self.fill_places(stage);
        let outcome = match &stage.action {
            Action::Write { .. } => Some(write::write(self.dispatch(ticket, now), parcels, &self.runtime)),
            Action::Keep { keeper, .. } => Some(keep::keep(
                self.dispatch(ticket, now),
                &mut **keeper.lock(),
                parcels,
                is_end,
                &*self.runtime,
            )),
            Action::Wait(waiter) => {
                self.start_waiting(ticket, &**waiter, parcels.remove(0).batch, claim, now)
            }
            _ => Some(compute::compute(self.dispatch(ticket, now), parcels, &*self.runtime)),
        };
        stage.handover.iter().for_each(|handover| handover.measure(self.runtime.now() - now));
        outcome
    }

    fn note_start(&self, parcels: &[Parcel], now: Instant) {
        for (parcel, since) in parcels.iter().filter_map(|parcel| Some((parcel, parcel.since?))) {
            self.stages[parcel.to].step.dequeue(parcel.batch.len(), since, now);
        }
    }

    /// Runs `attempt`, and then the light work further down that it makes possible.
    fn conclude(self: &Arc<Self>, ticket: &Ticket, attempt: impl FnOnce() -> Option<Outcome>) {
        self.work_through(self.hand_in(ticket, attempt));
    }

    /// Runs assignments that have no claim on this thread.
    fn work_through(self: &Arc<Self>, assignments: Vec<Admitted>) {
        let mut direct = VecDeque::from(assignments);
        while let Some((Assignment { ticket, duty }, _)) = direct.pop_front() {
            direct.extend(self.hand_in(&ticket, || self.work(&ticket, duty, None)));
        }
    }

    /// Hands in the outcome of `attempt`, unless it has to wait. A panic fails this job alone. Gives the
    /// assignments that this thread is to run itself.
    fn hand_in(
        self: &Arc<Self>,
        ticket: &Ticket,
        attempt: impl FnOnce() -> Option<Outcome>,
    ) -> Vec<Admitted> {
        let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
            let said =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let reason = format!("a step panicked, which is a bug: {}", said.unwrap_or("no reason given"));
            Some(Output::Halt(JobError::Fatal(reason)).into())
        });
        let Some(outcome) = outcome else { return Vec::new() };
        let mut assignments = self.advance(|scheduler| scheduler.finish(ticket, outcome, &self.stages));
        // A unit mostly has one thing to do at a time, which is not worth waking another thread for.
        let is_alone = self.caller.is_some() && assignments.len() == 1;
        // Only ever further down, so that no thread is kept from the pool's queue for good.
        let is_direct = |(Assignment { ticket: next, .. }, claim): &mut Admitted| {
            let stage = &self.stages[next.station];
            let is_light = stage.handover.as_ref().is_some_and(Handover::is_direct)
                || (is_alone && stage.entry.is_none() && !self.occupies_thread(next));
            is_light
                && matches!(claim, Ok(None))
                && next.executor == ticket.executor
                && next.station > ticket.station
        };
        let direct = assignments.extract_if(.., is_direct).collect();
        self.hand_out_all(assignments);
        direct
    }

    fn pull(self: &Arc<Self>, ticket: &Ticket, now: Instant) -> Option<Outcome> {
        let Action::Pull(source, demand) = &self.stages[ticket.station].action else { return None };
        let (activity, most) = {
            let scheduler = self.scheduler.lock();
            (scheduler.activity, scheduler.wanted_from(ticket.station, &self.stages))
        };
        let mut source = source.lock();
        source.expect_at_most(most);
        Some(match source.pull(demand, now) {
            Ok(Pull::Batch(batch)) if !self.let_in(ticket, batch.len()) => Outcome::default(),
            Ok(Pull::End) if !self.let_in(ticket, 0) => Outcome::default(),
            Ok(Pull::Batch(batch)) => {
                source.admitted();
                let mut dispatch = self.dispatch(ticket, self.runtime.now());
                dispatch.send(dispatch.stage().readers[0][0], batch);
                dispatch.into_outcome()
            }
            Ok(Pull::Later(due)) => {
                self.executor(ticket.executor)
                    .run_after(due.saturating_duration_since(now), self.pull_again(ticket));
                return None;
            }
            Ok(Pull::Asleep(until)) => {
                let (executor, again) =
                    (Arc::downgrade(self.executor(ticket.executor)), self.pull_again(ticket));
                until(Box::new(move || executor.upgrade().map_or((), |executor| executor.run(0.0, again))));
                return None;
            }
            Ok(Pull::Idle) => Outcome { idle_since: Some(activity), ..Outcome::default() },
            Ok(Pull::End) => Output::Dry.into(),
            Err(halt) => Output::Halt(halt).into(),
        })
    }

    /// An empty outcome has the source asked again, by the usual path.
    fn pull_again(self: &Arc<Self>, ticket: &Ticket) -> Task {
        let (runner, ticket) = (Arc::downgrade(self), ticket.clone());
        Box::new(move || {
            runner.upgrade().map_or((), |runner| runner.conclude(&ticket, || Some(Outcome::default())))
        })
    }

    /// Waits, on the source's own thread, while the intake is closed. False if the source has been ended.
    fn let_in(&self, ticket: &Ticket, messages: usize) -> bool {
        let mut scheduler = self.scheduler.lock();
        self.over.wait_while(&mut scheduler, |scheduler| {
            scheduler.intake.is_closed() && !scheduler.has_ended(ticket.station)
        });
        scheduler.let_in(ticket.station, messages)
    }

    fn executor(&self, id: ExecutorId) -> &Arc<dyn Executor> {
        self.caller
            .as_ref()
            .filter(|_| id == CALLER)
            .map_or_else(|| &self.executors[id], |caller| &caller.executor)
    }

    /// Whether this is work of a unit on the pool that the step around it names.
    fn is_on_named_pool(&self, ticket: &Ticket) -> bool {
        ticket.executor == CALLER && self.caller.as_ref().is_some_and(|caller| caller.occupies)
    }

    fn occupies_thread(&self, ticket: &Ticket) -> bool {
        let stage = &self.stages[ticket.station];
        stage.occupies_thread || (self.is_on_named_pool(ticket) && stage.action.is_call())
    }

    fn dispatch(&self, ticket: &Ticket, now: Instant) -> Dispatch<'_> {
        Dispatch::new(&self.stages, ticket, now)
    }
}
