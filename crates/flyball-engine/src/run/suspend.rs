//! Keeps work that waits, and resumes it on the threads that own its port.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;

use super::Runner;
use super::wait::Waiting;
use crate::schedule::{Assignment, Outcome, Ticket};
use crate::{Claim, MessageError};

/// The job owns its suspended work and wakers only name it, so the end of the job cancels it all.
#[derive(Default)]
pub(crate) struct Suspensions {
    frames: Mutex<HashMap<u64, Arc<Frame>>>,
    next: AtomicU64,
    pub cancelled: Arc<AtomicBool>,
}

pub(super) enum Suspended {
    /// It has yet to start.
    ForClaim(Assignment, Claim),
    InStep(Waiting),
}

pub(super) enum Resumed {
    Granted(Assignment, Claim),
    Refused(Assignment, MessageError),
    Done(Outcome),
}

struct Frame {
    ticket: Ticket,
    work: Mutex<Option<Suspended>>,
}

struct Resume {
    runner: Weak<Runner>,
    frame: u64,
}

impl Suspensions {
    /// When this returns, every call has been dropped and no other will start.
    pub fn cancel_all(&self) {
        let mut frames = self.frames.lock();
        self.cancelled.store(true, Relaxed);
        let cancelled = std::mem::take(&mut *frames);
        drop(frames);
        cancelled.into_values().for_each(|frame| drop(frame.work.lock().take()));
    }

    fn add(&self, frame: &Arc<Frame>) -> Option<u64> {
        let (mut frames, id) = (self.frames.lock(), self.next.fetch_add(1, Relaxed));
        (!self.cancelled.load(Relaxed)).then(|| frames.insert(id, frame.clone())).map(|_| id)
    }

    fn get(&self, frame: u64) -> Option<Arc<Frame>> {
        self.frames.lock().get(&frame).cloned()
    }
}

impl Runner {
    /// Polls `work`, and keeps it if it has to wait.
    pub(super) fn suspend(self: &Arc<Self>, ticket: &Ticket, work: Suspended) -> Option<Resumed> {
        let frame = Arc::new(Frame { ticket: ticket.clone(), work: Mutex::new(Some(work)) });
        let id = self.suspensions.add(&frame)?;
        self.poll(&frame, Arc::new(Resume { runner: Arc::downgrade(self), frame: id }))
    }

    fn poll(&self, frame: &Frame, resume: Arc<Resume>) -> Option<Resumed> {
        let (id, waker) = (resume.frame, Waker::from(resume));
        let (mut work, mut context) = (frame.work.lock(), Context::from_waker(&waker));
        let polled = match work.as_mut()? {
            Suspended::ForClaim(_, claim) => claim.poll(&context).map_ok(|()| Vec::new()),
            Suspended::InStep(waiting) => waiting.pending.as_mut().poll(&mut context),
        };
        let Poll::Ready(result) = polled else { return None };
        self.suspensions.frames.lock().remove(&id);
        Some(match (work.take()?, result) {
            (Suspended::ForClaim(assignment, claim), Ok(_)) => Resumed::Granted(assignment, claim),
            (Suspended::ForClaim(assignment, _), Err(failure)) => Resumed::Refused(assignment, failure),
            (Suspended::InStep(waiting), result) => {
                Resumed::Done(self.complete(&frame.ticket, waiting.stay, result))
            }
        })
    }
}

impl Wake for Resume {
    fn wake(self: Arc<Self>) {
        let Some(runner) = self.runner.upgrade() else { return };
        let Some(frame) = runner.suspensions.get(self.frame) else { return };
        let executor = runner.executor(frame.ticket.executor).clone();
        let resume =
            move || runner.conclude(&frame.ticket, || runner.proceed(runner.poll(&frame, self)?, true));
        // Finishing comes before starting, and is never held up by a queue's order.
        executor.run(f64::INFINITY, Box::new(resume));
    }
}
