//! Carries out the scheduler's assignments on their threads.

mod compute;
mod dispatch;
mod wait;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::schedule::{Assignment, Duty, Outcome, Output, Scheduler, Ticket};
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
        let mut scheduler = self.scheduler.lock();
        event(&mut scheduler);
        let assignments = scheduler.advance(&self.stages);
        if scheduler.is_over() {
            self.over.notify_all();
        }
        drop(scheduler);
        for assignment in assignments {
            let runner = self.clone();
            self.executors[assignment.ticket.executor].run(Box::new(move || runner.perform(assignment)));
        }
    }

    fn perform(self: &Arc<Self>, Assignment { ticket, duty }: Assignment) {
        self.conclude(&ticket, || match (duty, &self.stages[ticket.station].action) {
            (Duty::Pull, _) => self.pull(&ticket),
            (Duty::Finish, _) => Some(write::finish(&self.stages[ticket.station])),
            (Duty::Work(parcels), Action::Write { .. }) => {
                Some(write::write(self.dispatch(&ticket), parcels))
            }
            (Duty::Work(mut parcels), Action::Wait(waiter)) => {
                wait::start(self, &ticket, &**waiter, parcels.remove(0).batch)
            }
            (Duty::Work(parcels), _) => {
                Some(compute::compute(self.dispatch(&ticket), parcels, &*self.runtime))
            }
        });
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

    fn pull(self: &Arc<Self>, ticket: &Ticket) -> Option<Outcome> {
        let Action::Pull(source, demand) = &self.stages[ticket.station].action else { return None };
        let now = self.runtime.now();
        Some(match source.lock().pull(demand, now) {
            Ok(Pull::Batch(batch)) => {
                let mut dispatch = self.dispatch(ticket);
                dispatch.send(dispatch.stage().readers[0][0], batch);
                dispatch.into_outcome()
            }
            Ok(Pull::Later(due)) => {
                let (runner, again) =
                    (Arc::downgrade(self), Assignment { ticket: ticket.clone(), duty: Duty::Pull });
                let retry = move || runner.upgrade().map_or((), |runner| runner.perform(again));
                self.executors[ticket.executor]
                    .run_after(due.saturating_duration_since(now), Box::new(retry));
                return None;
            }
            Ok(Pull::End) => Output::Dry.into(),
            Err(halt) => Output::Halt(halt).into(),
        })
    }

    fn dispatch(&self, ticket: &Ticket) -> Dispatch<'_> {
        Dispatch::new(&self.stages, ticket)
    }
}
