//! Runs the steps inside a step for one message.
//!
//! A unit shares their stages with all other units, but has a scheduler of its own. So order, back-pressure and
//! the end of input work inside it as in a job, and one unit never queues behind another.

use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use flyball_json::Value;
use parking_lot::Mutex;

use super::Runner;
use crate::plan::Plan;
use crate::schedule::Parcel;
use crate::stage::CALLER;
use crate::{Batch, Claim, Executor, JobError, MessageError, Runtime};

/// The results of the last of the inner steps. Dropping it cancels them.
pub struct Unit {
    runner: Arc<Runner>,
    input: Option<Batch>,
    /// Whether the thread that polls this is one of those that are to run it.
    is_at_home: bool,
}

/// What a unit's runner knows of the message that it works for.
pub(crate) struct Caller {
    pub executor: Arc<dyn Executor>,
    pub claim: Option<Claim>,
    /// Whether a call in progress occupies one of those threads.
    pub occupies: bool,
    pub job: Weak<Runner>,
    pub waker: Mutex<Option<Waker>>,
}

impl Unit {
    pub(crate) fn new(
        plan: &Plan,
        input: Batch,
        caller: Caller,
        is_at_home: bool,
        runtime: Arc<dyn Runtime>,
    ) -> Self {
        Self { runner: Runner::new(plan, Some(caller), runtime), input: Some(input), is_at_home }
    }

    fn failure(&self, halt: JobError) -> MessageError {
        match halt {
            JobError::Unhandled { step, failure, .. } => {
                failure.with_context(format_args!(" (in step `{step}`)"))
            }
            halt => {
                let failure = MessageError::new("runtime", 500, &halt);
                if let Some(job) = self.runner.caller.as_ref().and_then(|caller| caller.job.upgrade()) {
                    job.update(|scheduler| scheduler.abandon(halt));
                }
                failure
            }
        }
    }
}

impl Future for Unit {
    type Output = Result<Vec<Value>, MessageError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(batch) = self.input.take() {
            let parcel = Parcel { to: 0, batch, bytes: 0, home: CALLER, since: None };
            let assignments = self.runner.advance(|scheduler| scheduler.feed(parcel));
            if self.is_at_home {
                self.runner.work_through(assignments);
            } else {
                self.runner.hand_out_all(assignments);
            }
        }
        let mut scheduler = self.runner.scheduler.lock();
        if !scheduler.is_over() {
            self.runner.caller.iter().for_each(|caller| *caller.waker.lock() = Some(context.waker().clone()));
            return Poll::Pending;
        }
        let (halted, results) = (scheduler.halted(), scheduler.take_gathered());
        drop(scheduler);
        Poll::Ready(halted.map_or(Ok(results), |halt| Err(self.failure(halt))))
    }
}

impl Drop for Unit {
    fn drop(&mut self) {
        self.runner.scheduler.lock().abandon(JobError::Cancelled);
        self.runner.suspensions.cancel_all();
    }
}
