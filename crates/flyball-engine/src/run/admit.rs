//! Hands assignments to their threads: first the locks and a place, then the gate of a pool that has one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use flyball_json::Value;

use super::Runner;
use super::suspend::{Resumed, Suspended};
use crate::locks::{Claimant, Request};
use crate::message::Detached;
use crate::schedule::{Assignment, Duty, Outcome, Output, Ticket};
use crate::stage::Entry;
use crate::{Claim, JobError, Message, MessageError, OperatorContext, Origin};

/// An assignment, and its claim if it needs one.
pub(crate) type Admitted = (Assignment, Result<Option<Claim>, MessageError>);

impl Runner {
    /// Called in the order of admission, which is therefore the order at each lock.
    pub(super) fn claim(&self, assignment: &Assignment, now: Instant) -> Result<Option<Claim>, MessageError> {
        let stage = &self.stages[assignment.ticket.station];
        if stage.locks.is_none() && stage.places.is_none() {
            return Ok(None);
        }
        let nothing = (Message::new(0, Value::Null), Detached::default());
        let (message, origin): (_, &dyn Origin) = match &assignment.duty {
            Duty::Pull => (&nothing.0, &nothing.1),
            Duty::Work(parcels) if assignment.is_for_own_stage() => {
                (&parcels[0].batch.messages[0], &*parcels[0].batch.origin)
            }
            _ => return Ok(None),
        };
        let names = stage.locks.as_ref().map_or(Ok(Vec::new()), |locks| locks.names(message, origin))?;
        let claimant =
            Claimant { step: stage.step.clone(), message: origin.place(message.record()), since: now };
        let request = Request { names, places: stage.places.clone(), keeps: false, claimant };
        let parent = self.caller.as_ref().and_then(|caller| caller.claim.as_ref());
        Ok(Some(self.runtime.locks().claim(request, parent)))
    }

    /// Gives the outcome of an assignment that ends before it can start.
    pub(super) fn hand_out(self: &Arc<Self>, (assignment, claim): Admitted) -> Option<(Ticket, Outcome)> {
        let ticket = assignment.ticket.clone();
        let outcome = match claim {
            Ok(None) => self.enter_pool(assignment, None),
            Ok(Some(claim)) => {
                self.proceed(self.suspend(&ticket, Suspended::ForClaim(assignment, claim))?, false)
            }
            Err(failure) => self.turn_away(assignment, failure),
        };
        Some((ticket, outcome?))
    }

    /// Goes on with work that has stopped waiting. `is_on_its_thread` says that it may run right here.
    pub(super) fn proceed(self: &Arc<Self>, resumed: Resumed, is_on_its_thread: bool) -> Option<Outcome> {
        let (assignment, claim) = match resumed {
            Resumed::Done(outcome) => return Some(outcome),
            Resumed::Refused(assignment, failure) => return self.turn_away(assignment, failure),
            Resumed::Granted(assignment, claim) => (assignment, claim),
        };
        let station = assignment.ticket.station;
        if self.scheduler.lock().sheds(station) {
            Some(Outcome::default())
        } else if is_on_its_thread && self.stages[station].entry.is_none() {
            self.work(&assignment.ticket, assignment.duty, Some(claim))
        } else {
            self.enter_pool(assignment, Some(claim))
        }
    }

    fn enter_pool(self: &Arc<Self>, mut assignment: Assignment, claim: Option<Claim>) -> Option<Outcome> {
        let entry = self.stages[assignment.ticket.station].entry.as_ref();
        let (Some(Entry { gate, rank, pool }), Duty::Work(parcels)) =
            (entry.filter(|_| assignment.is_for_own_stage()), &mut assignment.duty)
        else {
            let (runner, executor) = (self.clone(), self.executor(assignment.ticket.executor));
            executor.run(0.0, Box::new(move || runner.perform(assignment, claim, None)));
            return None;
        };
        let batch = &mut parcels[0].batch;
        batch.detach_first();
        let priority =
            match rank.as_ref().map_or(Ok(0.0), |rank| rank.priority(&batch.messages[0], &*batch.origin)) {
                Ok(priority) => priority,
                Err(failure) => return self.turn_away(assignment, failure),
            };
        let work = (self.clone(), priority, assignment, claim);
        let refused = gate.enter(work, |(runner, priority, assignment, claim), place| {
            let executor = runner.executor(assignment.ticket.executor).clone();
            executor.run(priority, Box::new(move || runner.perform(assignment, claim, Some(place))));
        });
        let (_, _, assignment, _) = refused.err()?;
        let reason =
            format_args!("the pool `{pool}` is full; raise its `capacity`, or set `when_full: wait`");
        self.turn_away(assignment, MessageError::new("rejected", 503, reason))
    }

    fn turn_away(&self, Assignment { ticket, duty }: Assignment, failure: MessageError) -> Option<Outcome> {
        let (stage, now) = (&self.stages[ticket.station], self.runtime.now());
        let Duty::Work(mut parcels) = duty else {
            return Some(
                Output::Halt(JobError::Fatal(format!("{failure} (in step `{}`)", stage.step.name))).into(),
            );
        };
        self.note_start(&parcels, now);
        let mut batch = parcels.remove(0).batch;
        let mut turn = OperatorContext::new(stage, &mut batch, 1);
        let message = turn.take()?;
        turn.fail(&message, failure);
        let results = turn.end();
        stage.step.received.fetch_add(1, Relaxed);
        let mut dispatch = self.dispatch(&ticket, now);
        dispatch.distribute(ticket.station, batch, results);
        Some(dispatch.into_outcome())
    }
}
