//! Suspends a message that waits, and resumes it on the threads that own its port.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use flyball_json::Value;
use parking_lot::Mutex;

use super::Runner;
use crate::schedule::{Outcome, Ticket};
use crate::{Batch, Failure, Pending, Timer, Turn, Waiter};

/// The job owns its suspended messages and wakers only name them, so the end of the job cancels them all.
#[derive(Default)]
pub(crate) struct Suspensions {
    frames: Mutex<HashMap<u64, Arc<Frame>>>,
    next: AtomicU64,
}

struct Frame {
    ticket: Ticket,
    started: Instant,
    waiting: Mutex<Option<(Pending, Batch)>>,
}

struct Resume {
    runner: Weak<Runner>,
    frame: u64,
}

impl Suspensions {
    pub fn cancel_all(&self) {
        let frames = std::mem::take(&mut *self.frames.lock());
        drop(frames);
    }

    fn get(&self, frame: u64) -> Option<Arc<Frame>> {
        self.frames.lock().get(&frame).cloned()
    }
}

/// Starts on a batch of one message. Gives the outcome if there is no need to wait.
pub(super) fn start(
    runner: &Arc<Runner>,
    ticket: &Ticket,
    waiter: &dyn Waiter,
    mut batch: Batch,
) -> Option<Outcome> {
    batch.detach_first();
    let started = runner.runtime.now();
    runner.stages[ticket.station].step.enter(started);
    let timer = Timer(runner.executors[ticket.executor].clone());
    match waiter.start(&batch.messages[0], &*batch.origin, &timer) {
        Ok(pending) => {
            let id = runner.suspensions.next.fetch_add(1, Relaxed);
            let frame =
                Arc::new(Frame { ticket: ticket.clone(), started, waiting: Mutex::new(Some((pending, batch))) });
            runner.suspensions.frames.lock().insert(id, frame.clone());
            poll(runner, &frame, Arc::new(Resume { runner: Arc::downgrade(runner), frame: id }))
        }
        Err(failure) => Some(complete(runner, ticket, started, batch, Err(failure))),
    }
}

fn poll(runner: &Runner, frame: &Frame, resume: Arc<Resume>) -> Option<Outcome> {
    let id = resume.frame;
    let mut waiting = frame.waiting.lock();
    let (pending, _) = waiting.as_mut()?;
    let Poll::Ready(result) = pending.as_mut().poll(&mut Context::from_waker(&Waker::from(resume))) else {
        return None;
    };
    let (_, batch) = waiting.take()?;
    runner.suspensions.frames.lock().remove(&id);
    Some(complete(runner, &frame.ticket, frame.started, batch, result))
}

fn complete(
    runner: &Runner,
    ticket: &Ticket,
    started: Instant,
    mut batch: Batch,
    result: Result<Vec<Value>, Failure>,
) -> Outcome {
    let stage = &runner.stages[ticket.station];
    let mut turn = Turn::new(stage, &mut batch, 1);
    let message = turn.take().expect("a waiting batch holds one message");
    match result {
        Ok(values) => {
            for (position, value) in values.into_iter().enumerate() {
                turn.send(0, message.result(position, value));
            }
        }
        Err(failure) => turn.fail(&message, failure),
    }
    let results = turn.end();
    let mut dispatch = runner.dispatch(ticket, runner.runtime.now());
    stage.step.leave(1, started, dispatch.now);
    dispatch.distribute(ticket.station, batch, results);
    dispatch.into_outcome()
}

impl Wake for Resume {
    fn wake(self: Arc<Self>) {
        let Some(runner) = self.runner.upgrade() else { return };
        let Some(frame) = runner.suspensions.get(self.frame) else { return };
        let executor = runner.executors[frame.ticket.executor].clone();
        executor.run(0.0, Box::new(move || runner.conclude(&frame.ticket, || poll(&runner, &frame, self))));
    }
}
