//! Runs an asynchronous operator: starts it on one message, and sends on what comes of that.
//!
//! The message holds its claim from the start until its results have been routed.

use std::sync::Arc;
use std::time::Instant;

use flyball_json::Value;

use super::Runner;
use super::suspension::Suspended;
use crate::error::MessageError;
use crate::locks::LockClaim;
use crate::message::Batch;
use crate::scheduler::{Outcome, Ticket};
use crate::stage::Action;
use crate::step::{AsyncOperator, CallContext, CallFuture, StepTuning};

/// The future comes first, so that it is cancelled before its locks are released.
pub(super) struct PendingCall {
    pub future: CallFuture,
    pub state: CallState,
}

/// What is kept of a message while it is in an asynchronous operator.
pub(super) struct CallState {
    batch: Batch,
    started: Instant,
    _claim: Option<LockClaim>,
}

impl Runner {
    /// Starts on a batch of one message. Gives the outcome if there is no need to wait.
    pub(super) fn start_call(
        self: &Arc<Self>,
        ticket: &Ticket,
        operator: &dyn AsyncOperator,
        mut batch: Batch,
        claim: Option<LockClaim>,
        started: Instant,
    ) -> Option<Outcome> {
        batch.detach_first();
        let stage = &self.stages[ticket.stage];
        if !stage.awaits_groups {
            stage.step.enter(started);
        }
        if operator.repeats() {
            batch.repeat_state.get_or_insert_default();
        }
        let future = operator.start(
            &batch.messages[0],
            &batch.origin,
            &self.call_context(ticket, &batch, claim.as_ref()),
        );
        let state = CallState { batch, started, _claim: claim };
        match future {
            Ok(future) => {
                let resumed =
                    self.poll_or_suspend(ticket, Suspended::InCall(PendingCall { future, state }))?;
                self.resume(resumed, true)
            }
            Err(error) => Some(self.complete_call(ticket, state, Err(error))),
        }
    }

    fn call_context(
        self: &Arc<Self>,
        ticket: &Ticket,
        batch: &Batch,
        claim: Option<&LockClaim>,
    ) -> CallContext {
        CallContext {
            executor: self.executor(ticket.executor).clone(),
            tuning: StepTuning::new(self.stages[ticket.stage].step.clone(), self.runtime.clone(), false),
            blocking_cancelled: self.blocks_thread(ticket).then(|| self.suspensions.cancelled.clone()),
            claim: claim.or(self.parent_claim()).cloned(),
            inner_steps: self.inner_steps(ticket),
            repeat_state: batch.repeat_state.clone(),
        }
    }

    pub(super) fn complete_call(
        &self,
        ticket: &Ticket,
        state: CallState,
        result: Result<Vec<Value>, MessageError>,
    ) -> Outcome {
        let CallState { mut batch, started, _claim } = state;
        let stage = &self.stages[ticket.stage];
        let Action::Async(operator) = &stage.action else {
            unreachable!("only asynchronous operators make calls")
        };
        let mut context = stage.begin_invocation(&mut batch, 1);
        let message = context.take().expect("the batch of a call holds one message");
        let mut next_inputs = Vec::new();
        match result {
            Ok(values) => {
                let count = values.len();
                for (position, value) in values.into_iter().enumerate() {
                    let result = message.result(position, value);
                    context.send(0, result.clone());
                    match operator.next_input(&result, context.origin()) {
                        Ok(Some(next)) => next_inputs.push(message.result(count + position, next)),
                        Ok(None) => {}
                        Err(error) => context.fail(&result, error),
                    }
                }
            }
            Err(error) => context.fail(&message, error),
        }
        let output = stage.end_invocation(context);
        // What is left of a batch keeps its position in the order, and waits for room like any other work.
        batch.messages.extend(next_inputs);
        let mut router = self.router(ticket, self.runtime.now());
        if !stage.awaits_groups {
            stage.step.leave(1, started, router.now);
        }
        router.route(ticket.stage, batch, output);
        router.into_outcome()
    }
}
