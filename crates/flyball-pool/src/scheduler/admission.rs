//! Admission: whether a new task is accepted, rejected or made to wait.

use std::sync::Arc;
use std::time::Duration;

use super::dispatch::Deferred;
use super::state::Phase;
use super::{Guard, Job, Scheduler, TaskOptions, Work};
use crate::sync::{self, thread};
use crate::{Declined, Rejected, WhenFull};

/// The longest that a waiting sender may overlook a free slot.
const SENDER_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Whether a sender waits for room, in a pool whose rule is [`WhenFull::Wait`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SubmitMode {
    Blocking,
    NonBlocking,
}

impl Scheduler {
    /// Accepts new work or hands it back.
    pub fn submit<W: Work>(
        self: &Arc<Self>,
        work: W,
        options: TaskOptions,
        mode: SubmitMode,
    ) -> Result<(), Declined<W>> {
        let work = Box::new(work);
        let mut deferred = Deferred::default();
        let (mut state, admission) = self.admit(options, mode, &mut deferred);
        let outcome = match admission {
            Ok(()) => {
                state.enqueue(Job::new(work), options);
                Ok(())
            }
            Err(reason) => Err(Declined { reason, task: *work }),
        };
        self.dispatch_with(state, deferred);
        outcome
    }

    /// Accepts work unless the pool has stopped.
    pub fn resume(self: &Arc<Self>, work: Box<dyn Work>, options: TaskOptions) {
        let mut state = self.lock();
        if state.phase == Phase::Stopped {
            // In this order, because dropping a task may use the pool.
            drop(state);
            drop(work);
        } else {
            state.enqueue(Job::new(work), options);
            self.dispatch(state);
        }
    }

    #[inline]
    fn admit(
        self: &Arc<Self>,
        options: TaskOptions,
        mode: SubmitMode,
        deferred: &mut Deferred,
    ) -> (Guard<'_>, Result<(), Rejected>) {
        let mut state = self.lock();
        let admission = loop {
            if state.phase != Phase::Open {
                break Err(Rejected::ShutDown);
            }
            if state.workers.is_empty() && !self.start_thread(&mut state, deferred) {
                break Err(Rejected::NoThread);
            }
            if state.has_room(self.settings.capacity) || !options.delay.is_zero() {
                break Ok(());
            }
            if self.settings.when_full == WhenFull::Reject {
                state.rejected += 1;
                break Err(Rejected::Full);
            }
            if mode == SubmitMode::NonBlocking {
                break Err(Rejected::Full);
            }
            if state.workers.contains(thread::current().id()) {
                break Ok(());
            }
            state = self.wait_for_room(state);
        };
        (state, admission)
    }

    /// Waking a sender for each free slot would cost a system call a task. So it first waits briefly, to be
    /// woken early only if half the queue has gone, and only after that asks for the first free slot.
    #[cold]
    fn wait_for_room<'a>(self: &Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        let capacity = self.settings.capacity;
        state.wake_senders_below(capacity / 2);
        self.ensure_supervisor(&mut state);
        state = sync::wait_until(&self.room, state, sync::now() + SENDER_POLL_INTERVAL);
        if state.phase == Phase::Open && !state.has_room(capacity) {
            state.wake_senders_below(capacity);
            self.ensure_supervisor(&mut state);
            state = sync::wait(&self.room, state);
        }
        state
    }
}
