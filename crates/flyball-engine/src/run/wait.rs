//! Suspends a message that waits, and resumes it on the threads that own its port.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use flyball_json::Value;
use parking_lot::Mutex;

use super::Runner;
use crate::schedule::{Outcome, Ticket};
use crate::stage::Action;
use crate::{Attendant, Batch, Failure, Pending, Turn, Waiter};

/// The job owns its suspended messages and wakers only name them, so the end of the job cancels them all.
#[derive(Default)]
pub(crate) struct Suspensions {
    frames: Mutex<HashMap<u64, Arc<Frame>>>,
    next: AtomicU64,
    cancelled: Arc<AtomicBool>,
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
    /// When this returns, every call has been dropped and no other will start.
    pub fn cancel_all(&self) {
        let mut frames = self.frames.lock();
        self.cancelled.store(true, Relaxed);
        let cancelled = std::mem::take(&mut *frames);
        drop(frames);
        cancelled.into_values().for_each(|frame| drop(frame.waiting.lock().take()));
    }

    fn add(&self, frame: &Arc<Frame>) -> Option<u64> {
        let (mut frames, id) = (self.frames.lock(), self.next.fetch_add(1, Relaxed));
        (!self.cancelled.load(Relaxed)).then(|| frames.insert(id, frame.clone())).map(|_| id)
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
    started: Instant,
) -> Option<Outcome> {
    batch.detach_first();
    let stage = &runner.stages[ticket.station];
    stage.step.enter(started);
    let attendant = Attendant {
        executor: runner.executors[ticket.executor].clone(),
        runtime: runner.runtime.clone(),
        step: stage.step.clone(),
        occupies: stage.occupies_thread.then(|| runner.suspensions.cancelled.clone()),
    };
    match waiter.start(&batch.messages[0], &batch.origin, &attendant) {
        Ok(pending) => {
            let frame = Arc::new(Frame {
                ticket: ticket.clone(),
                started,
                waiting: Mutex::new(Some((pending, batch))),
            });
            let id = runner.suspensions.add(&frame)?;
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
    let Action::Wait(waiter) = &stage.action else { unreachable!("only waiters suspend") };
    let mut turn = Turn::new(stage, &mut batch, 1);
    let message = turn.take().expect("a waiting batch holds one message");
    let values = result.unwrap_or_else(|failure| {
        turn.fail(&message, failure);
        Vec::new()
    });
    let (count, mut again) = (values.len(), Vec::new());
    for (position, value) in values.into_iter().enumerate() {
        let result = message.result(position, value);
        turn.send(0, result.clone());
        match waiter.next_input(&result, turn.origin()) {
            Ok(next) => again.extend(next.map(|next| message.result(count + position, next))),
            Err(failure) => turn.fail(&result, failure),
        }
    }
    let results = turn.end();
    // What is left of a batch keeps its place in the order, and waits for room like any other work.
    batch.messages.extend(again);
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
        // Finishing comes before starting, and is never held up by a queue's order.
        executor.run(
            f64::INFINITY,
            Box::new(move || runner.conclude(&frame.ticket, || poll(&runner, &frame, self))),
        );
    }
}
