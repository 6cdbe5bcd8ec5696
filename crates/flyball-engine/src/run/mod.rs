//! Carries out the scheduler's assignments on their threads.

mod admit;
mod compute;
mod dispatch;
mod wait;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::gate::Place;
use crate::schedule::{Assignment, Duty, Outcome, Output, Parcel, Scheduler, Ticket};
use crate::stage::{Action, Stage};
use crate::{Executor, Halt, Pull, Runtime};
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
        let mut assignments = self.advance(event);
        while !assignments.is_empty() {
            let ended: Vec<_> = assignments.drain(..).filter_map(|assignment| self.hand_out(assignment)).collect();
            for (ticket, outcome) in ended {
                assignments.extend(self.advance(|scheduler| scheduler.finish(&ticket, outcome)));
            }
        }
    }

    fn advance(&self, event: impl FnOnce(&mut Scheduler)) -> Vec<Assignment> {
        let mut scheduler = self.scheduler.lock();
        event(&mut scheduler);
        let assignments = scheduler.advance(&self.stages);
        if scheduler.is_over() {
            self.over.notify_all();
        }
        assignments
    }

    fn perform(self: &Arc<Self>, Assignment { ticket, duty }: Assignment, place: Option<Place>) {
        self.conclude(&ticket, || {
            // Given up before the outcome is handed in, so that the step's next message finds it free.
            let _place = place;
            let (stage, now) = (&self.stages[ticket.station], self.runtime.now());
            let mut parcels = match duty {
                Duty::Pull => return self.pull(&ticket, now),
                Duty::Finish => return Some(write::finish(stage)),
                Duty::Work(parcels) => parcels,
            };
            self.note_start(&parcels, now);
            match &stage.action {
                Action::Write { .. } => Some(write::write(self.dispatch(&ticket, now), parcels, &*self.runtime)),
                Action::Wait(waiter) => wait::start(self, &ticket, &**waiter, parcels.remove(0).batch),
                _ => Some(compute::compute(self.dispatch(&ticket, now), parcels, &*self.runtime)),
            }
        });
    }

    fn note_start(&self, parcels: &[Parcel], now: Instant) {
        for (parcel, since) in parcels.iter().filter_map(|parcel| Some((parcel, parcel.since?))) {
            self.stages[parcel.to].step.dequeue(parcel.batch.len(), since, now);
        }
    }

    /// Runs `attempt`, and hands in its outcome unless it has to wait. A panic fails this job alone.
    fn conclude(self: &Arc<Self>, ticket: &Ticket, attempt: impl FnOnce() -> Option<Outcome>) {
        let outcome = catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|panic| {
            let said =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let reason = format!("a step panicked, which is a bug: {}", said.unwrap_or("no reason given"));
            Some(Output::Halt(Halt::Broken(reason)).into())
        });
        if let Some(outcome) = outcome {
            self.update(|scheduler| scheduler.finish(ticket, outcome));
        }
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
