//! Whether a task gets in.

use std::sync::Arc;
use std::time::Duration;

use super::dispatch::Calls;
use super::state::Phase;
use super::{Guard, Job, Placement, Scheduler, Work};
use crate::sync::{self, thread};
use crate::{Declined, Rejected, WhenFull};

/// The longest that a waiting sender may overlook a free place.
const SENDERS_NAP: Duration = Duration::from_millis(1);

/// Whether a sender waits for room, in a pool whose rule is [`WhenFull::Wait`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    MayWait,
    NeverWaits,
}

impl Scheduler {
    /// Accepts new work or hands it back.
    pub fn submit<W: Work>(
        self: &Arc<Self>,
        work: W,
        placement: Placement,
        patience: Patience,
    ) -> Result<(), Declined<W>> {
        let work = Box::new(work);
        let mut calls = Calls::default();
        let (mut state, verdict) = self.admit(placement, patience, &mut calls);
        let outcome = match verdict {
            Ok(()) => {
                state.enqueue(Job::new(work), placement);
                Ok(())
            }
            Err(reason) => Err(Declined { reason, task: *work }),
        };
        self.dispatch_with(state, calls);
        outcome
    }

    /// Accepts work unless the pool has stopped.
    pub fn resume(self: &Arc<Self>, work: Box<dyn Work>, placement: Placement) {
        let mut state = self.lock();
        if state.phase == Phase::Stopped {
            // In this order, because dropping a task may use the pool.
            drop(state);
            drop(work);
        } else {
            state.enqueue(Job::new(work), placement);
            self.dispatch(state);
        }
    }

    #[inline]
    fn admit(
        self: &Arc<Self>,
        placement: Placement,
        patience: Patience,
        calls: &mut Calls,
    ) -> (Guard<'_>, Result<(), Rejected>) {
        let mut state = self.lock();
        let verdict = loop {
            if state.phase != Phase::Open {
                break Err(Rejected::ShutDown);
            }
            if state.crew.is_empty() && !self.start_thread(&mut state, calls) {
                break Err(Rejected::NoThread);
            }
            if state.has_room(self.settings.capacity) || !placement.delay.is_zero() {
                break Ok(());
            }
            if self.settings.when_full == WhenFull::Reject {
                state.rejected += 1;
                break Err(Rejected::Full);
            }
            if patience == Patience::NeverWaits {
                break Err(Rejected::Full);
            }
            if state.crew.includes(thread::current().id()) {
                break Ok(());
            }
            state = self.wait_for_room(state);
        };
        (state, verdict)
    }

    /// Waking a sender for each free place would cost a system call a task. So it first naps, to be woken
    /// early only if half the queue has gone, and only after that asks for the first free place.
    #[cold]
    fn wait_for_room<'a>(self: &Arc<Self>, mut state: Guard<'a>) -> Guard<'a> {
        let capacity = self.settings.capacity;
        state.wake_senders_below(capacity / 2);
        self.summon_governor(&mut state);
        state = sync::wait_until(&self.room, state, sync::now() + SENDERS_NAP);
        if state.phase == Phase::Open && !state.has_room(capacity) {
            state.wake_senders_below(capacity);
            self.summon_governor(&mut state);
            state = sync::wait(&self.room, state);
        }
        state
    }
}
