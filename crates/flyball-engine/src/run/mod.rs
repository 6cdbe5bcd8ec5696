//! Carries out the scheduler's assignments on their threads.

mod admit;
mod compute;
mod dispatch;
mod wait;
mod write;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::gate::Place;
use crate::handover::Handover;
use crate::schedule::{Assignment, Duty, Outcome, Output, Parcel, Scheduler, Ticket};
use crate::stage::{Action, Stage};
use crate::{Change, Executor, Halt, Pull, Runtime, Setting};
use dispatch::Dispatch;
use wait::Suspensions;

/// What all the threads of one job share.
pub(crate) struct Runner {
    pub stages: Vec<Stage>,
    pub scheduler: Mutex<Scheduler>,
    pub over: Condvar,
    pub suspensions: Suspensions,
    executors: Vec<Arc<dyn Executor>>,
    runtime: Arc<dyn Runtime>,
}

impl Runner {
    pub fn new(
        stages: Vec<Stage>,
        executors: Vec<Arc<dyn Executor>>,
        runtime: Arc<dyn Runtime>,
    ) -> Arc<Self> {
        let scheduler = Mutex::new(Scheduler::new(&stages));
        let suspensions = Suspensions::default();
        Arc::new(Self { stages, scheduler, over: Condvar::new(), suspensions, executors, runtime })
    }

    /// Tells the scheduler of an event, and hands out the work that it makes possible.
    pub fn update(self: &Arc<Self>, event: impl FnOnce(&mut Scheduler)) {
        self.hand_out_all(self.advance(event));
    }

    fn hand_out_all(self: &Arc<Self>, mut assignments: Vec<Assignment>) {
        while !assignments.is_empty() {
            let ended: Vec<_> =
                assignments.drain(..).filter_map(|assignment| self.hand_out(assignment)).collect();
            for (ticket, outcome) in ended {
                assignments
                    .extend(self.advance(|scheduler| scheduler.finish(&ticket, outcome, &self.stages)));
            }
        }
    }

    fn advance(&self, event: impl FnOnce(&mut Scheduler)) -> Vec<Assignment> {
        let mut scheduler = self.scheduler.lock();
        event(&mut scheduler);
        let (assignments, now) = (scheduler.advance(&self.stages), self.runtime.now());
        scheduler.observe(&self.stages, now, |stage, waiting| {
            stage.step.tell(&*self.runtime, |controller| controller.set_backlog(waiting, now));
        });
        if scheduler.is_over() {
            self.over.notify_all();
        }
        assignments
    }

    /// Lets levels and queues change with time.
    pub fn tick(self: &Arc<Self>) {
        for stage in &self.stages {
            stage.level.follow_pool();
            stage.step.tell(&*self.runtime, |controller| controller.tick(self.runtime.now()));
            if let Some(handover) = &stage.handover
                && let Some(mean) = handover.reconsider()
            {
                let (is_direct, name) = (handover.is_direct(), stage.step.name.clone());
                let reason = format!(
                    "a turn takes {mean:.0?}, {} than waking a thread",
                    if is_direct { "less" } else { "more" }
                );
                self.runtime.record(Change {
                    name,
                    setting: Setting::Queue,
                    from: is_direct.into(),
                    to: (!is_direct).into(),
                    reason,
                });
            }
        }
        self.update(|_| {});
    }

    fn perform(self: &Arc<Self>, Assignment { ticket, duty }: Assignment, place: Option<Place>) {
        self.conclude(&ticket, || {
            // Given up before the outcome is handed in, so that the step's next message finds it free.
            let _place = place;
            self.work(&ticket, duty)
        });
    }

    fn work(self: &Arc<Self>, ticket: &Ticket, duty: Duty) -> Option<Outcome> {
        let (stage, now) = (&self.stages[ticket.station], self.runtime.now());
        let mut parcels = match duty {
            Duty::Pull => return self.pull(ticket, now),
            Duty::Finish => return Some(write::finish(stage)),
            Duty::Work(parcels) => parcels,
        };
        self.note_start(&parcels, now);
        let outcome = match &stage.action {
            Action::Write { .. } => Some(write::write(self.dispatch(ticket, now), parcels, &*self.runtime)),
            Action::Wait(waiter) => wait::start(self, ticket, &**waiter, parcels.remove(0).batch, now),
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
        let mut direct = VecDeque::from(self.hand_in(ticket, attempt));
        while let Some(Assignment { ticket, duty }) = direct.pop_front() {
            direct.extend(self.hand_in(&ticket, || self.work(&ticket, duty)));
        }
    }

    /// Hands in the outcome of `attempt`, unless it has to wait. A panic fails this job alone. Gives the
    /// assignments that this thread is to run itself.
    fn hand_in(
        self: &Arc<Self>,
        ticket: &Ticket,
        attempt: impl FnOnce() -> Option<Outcome>,
    ) -> Vec<Assignment> {
        let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
            let said =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let reason = format!("a step panicked, which is a bug: {}", said.unwrap_or("no reason given"));
            Some(Output::Halt(Halt::Broken(reason)).into())
        });
        let Some(outcome) = outcome else { return Vec::new() };
        let mut assignments = self.advance(|scheduler| scheduler.finish(ticket, outcome, &self.stages));
        // Only ever further down, so that no thread is kept from the pool's queue for good.
        let is_direct = |Assignment { ticket: next, .. }: &mut Assignment| {
            let is_light = self.stages[next.station].handover.as_ref().is_some_and(Handover::is_direct);
            is_light && next.executor == ticket.executor && next.station > ticket.station
        };
        let direct = assignments.extract_if(.., is_direct).collect();
        self.hand_out_all(assignments);
        direct
    }

    fn pull(self: &Arc<Self>, ticket: &Ticket, now: Instant) -> Option<Outcome> {
        let Action::Pull(source, demand) = &self.stages[ticket.station].action else { return None };
        Some(match source.lock().pull(demand, now) {
            Ok(Pull::Batch(batch)) => {
                let mut dispatch = self.dispatch(ticket, self.runtime.now());
                dispatch.send(dispatch.stage().readers[0][0], batch);
                dispatch.into_outcome()
            }
            Ok(Pull::Later(due)) => {
                let (runner, again) =
                    (Arc::downgrade(self), Assignment { ticket: ticket.clone(), duty: Duty::Pull });
                let retry = move || runner.upgrade().map_or((), |runner| runner.perform(again, None));
                self.executors[ticket.executor]
                    .run_after(due.saturating_duration_since(now), Box::new(retry));
                return None;
            }
            Ok(Pull::End) => Output::Dry.into(),
            Err(halt) => Output::Halt(halt).into(),
        })
    }

    fn dispatch(&self, ticket: &Ticket, now: Instant) -> Dispatch<'_> {
        Dispatch::new(&self.stages, ticket, now)
    }
}
