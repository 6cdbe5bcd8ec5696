//! Starts a waiter on one message, and sends on what comes of it.

use std::sync::Arc;
use std::time::Instant;

use flyball_json::Value;

use super::Runner;
use super::suspend::Suspended;
use crate::schedule::{Outcome, Ticket};
use crate::stage::Action;
use crate::{AsyncOperator, Batch, CallContext, CallFuture, Claim, MessageError, OperatorContext};

/// The call comes first, so that it is cancelled before its locks are released.
pub(super) struct Waiting {
    pub pending: CallFuture,
    pub stay: Stay,
}

/// One message's time in a waiter.
pub(super) struct Stay {
    batch: Batch,
    started: Instant,
    _claim: Option<Claim>,
}

impl Runner {
    /// Starts on a batch of one message. Gives the outcome if there is no need to wait.
    pub(super) fn start_waiting(
        self: &Arc<Self>,
        ticket: &Ticket,
        waiter: &dyn AsyncOperator,
        mut batch: Batch,
        claim: Option<Claim>,
        started: Instant,
    ) -> Option<Outcome> {
        batch.detach_first();
        let stage = &self.stages[ticket.station];
        if stage.is_counted {
            stage.step.enter(started);
        }
        let caller = self.caller.as_ref();
        let call_context = CallContext {
            executor: self.executor(ticket.executor).clone(),
            runtime: self.runtime.clone(),
            step: stage.step.clone(),
            occupies: self.occupies_thread(ticket).then(|| self.suspensions.cancelled.clone()),
            claim: claim.clone().or_else(|| caller?.claim.clone()),
            inside: stage.inside.clone(),
            is_on_named_pool: self.is_on_named_pool(ticket),
            job: caller.map_or_else(|| Arc::downgrade(self), |caller| caller.job.clone()),
        };
        let pending = waiter.start(&batch.messages[0], &batch.origin, &call_context);
        let stay = Stay { batch, started, _claim: claim };
        drop(call_context);
        match pending {
            Ok(pending) => {
                self.proceed(self.suspend(ticket, Suspended::InStep(Waiting { pending, stay }))?, true)
            }
            Err(failure) => Some(self.complete(ticket, stay, Err(failure))),
        }
    }

    pub(super) fn complete(
        &self,
        ticket: &Ticket,
        stay: Stay,
        result: Result<Vec<Value>, MessageError>,
    ) -> Outcome {
        let (stage, Stay { mut batch, started, _claim }) = (&self.stages[ticket.station], stay);
        let Action::Wait(waiter) = &stage.action else { unreachable!("only waiters stay") };
        let mut turn = OperatorContext::new(stage, &mut batch, 1);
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
        let mut dispatch = self.dispatch(ticket, self.runtime.now());
        if stage.is_counted {
            stage.step.leave(1, started, dispatch.now);
        }
        dispatch.distribute(ticket.station, batch, results);
        dispatch.into_outcome()
    }
}
