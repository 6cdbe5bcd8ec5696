//! Keeps work that waits, and resumes it on the threads that own its port.
//!
//! The job owns its suspended work and wakers only name it, so the end of the job cancels it all.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;

use super::Runner;
use super::async_operator::PendingCall;
use crate::error::MessageError;
use crate::locks::LockClaim;
use crate::scheduler::{Assignment, Outcome, Ticket};

type TaskId = u64;

#[derive(Default)]
pub(crate) struct Suspensions {
    tasks: Mutex<HashMap<TaskId, Arc<SuspendedTask>>>,
    next_id: AtomicU64,
    pub(super) cancelled: Arc<AtomicBool>,
}

pub(super) enum Suspended {
    /// It has yet to start.
    ForClaim(Assignment, LockClaim),
    InCall(PendingCall),
}

pub(super) enum Resumed {
    Granted(Assignment, LockClaim),
    Refused(Assignment, MessageError),
    Done(Outcome),
}

struct SuspendedTask {
    ticket: Ticket,
    /// None once it has been resumed or cancelled.
    work: Mutex<Option<Suspended>>,
}

struct TaskWaker {
    runner: Weak<Runner>,
    id: TaskId,
}

impl Suspensions {
    /// When this returns, every call has been dropped and no other will start.
    pub fn cancel_all(&self) {
        let mut tasks = self.tasks.lock();
        self.cancelled.store(true, Relaxed);
        let cancelled = std::mem::take(&mut *tasks);
        drop(tasks);
        for task in cancelled.into_values() {
            *task.work.lock() = None;
        }
    }

    /// None if the job has ended.
    fn add(&self, task: &Arc<SuspendedTask>) -> Option<TaskId> {
        let mut tasks = self.tasks.lock();
        if self.cancelled.load(Relaxed) {
            return None;
        }
        let id = self.next_id.fetch_add(1, Relaxed);
        tasks.insert(id, task.clone());
        Some(id)
    }

    fn get(&self, id: TaskId) -> Option<Arc<SuspendedTask>> {
        self.tasks.lock().get(&id).cloned()
    }
}

impl Runner {
    /// Polls `work`, and keeps it if it has to wait.
    pub(super) fn poll_or_suspend(self: &Arc<Self>, ticket: &Ticket, work: Suspended) -> Option<Resumed> {
        let task = Arc::new(SuspendedTask { ticket: ticket.clone(), work: Mutex::new(Some(work)) });
        let id = self.suspensions.add(&task)?;
        self.poll(&task, Arc::new(TaskWaker { runner: Arc::downgrade(self), id }))
    }

    fn poll(&self, task: &SuspendedTask, waker: Arc<TaskWaker>) -> Option<Resumed> {
        let id = waker.id;
        let waker = Waker::from(waker);
        let mut context = Context::from_waker(&waker);
        let mut work = task.work.lock();
        let polled = match work.as_mut()? {
            Suspended::ForClaim(_, claim) => claim.poll(&context).map_ok(|()| Vec::new()),
            Suspended::InCall(call) => call.future.as_mut().poll(&mut context),
        };
        let Poll::Ready(result) = polled else { return None };
        self.suspensions.tasks.lock().remove(&id);
        Some(match (work.take()?, result) {
            (Suspended::ForClaim(assignment, claim), Ok(_)) => Resumed::Granted(assignment, claim),
            (Suspended::ForClaim(assignment, _), Err(error)) => Resumed::Refused(assignment, error),
            (Suspended::InCall(call), result) => {
                Resumed::Done(self.complete_call(&task.ticket, call.state, result))
            }
        })
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let Some(runner) = self.runner.upgrade() else { return };
        let Some(task) = runner.suspensions.get(self.id) else { return };
        let executor = runner.executor(task.ticket.executor).clone();
        let poll_again = move || {
            runner.run_and_continue(&task.ticket, || {
                let resumed = runner.poll(&task, self)?;
                runner.resume(resumed, true)
            });
        };
        // Finishing comes before starting, and is never held up by a queue's order.
        executor.run(f64::INFINITY, Box::new(poll_again));
    }
}
