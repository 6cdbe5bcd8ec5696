//! Hands assignments to their threads, through the gate of a pool that has one.

use std::sync::Arc;

use super::Runner;
use crate::schedule::{Assignment, Duty, Outcome, Ticket};
use crate::stage::Entry;
use crate::{Failure, Turn};

impl Runner {
    /// Gives the outcome of an assignment whose message fails before it can start.
    pub(super) fn hand_out(self: &Arc<Self>, mut assignment: Assignment) -> Option<(Ticket, Outcome)> {
        let station = assignment.ticket.station;
        let (Some(Entry { gate, rank, pool }), Duty::Work(parcels)) =
            (&self.stages[station].entry, &mut assignment.duty)
        else {
            return self.resume(assignment);
        };
        // What an earlier assignment left for the steps after this one was admitted long ago.
        if parcels[0].to != station {
            return self.resume(assignment);
        }
        let batch = &mut parcels[0].batch;
        batch.detach_first();
        let priority =
            match rank.as_ref().map_or(Ok(0.0), |rank| rank.priority(&batch.messages[0], &*batch.origin)) {
                Ok(priority) => priority,
                Err(failure) => return self.turn_away(assignment, failure),
            };
        let refused =
            gate.enter((self.clone(), priority, assignment), |(runner, priority, assignment), place| {
                let executor = runner.executors[assignment.ticket.executor].clone();
                executor.run(priority, Box::new(move || runner.perform(assignment, Some(place))));
            });
        let (_, _, assignment) = refused.err()?;
        let reason =
            format_args!("the pool `{pool}` is full; raise its `capacity`, or set `when_full: wait`");
        self.turn_away(assignment, Failure::new("rejected", 503, reason))
    }

    fn resume(self: &Arc<Self>, assignment: Assignment) -> Option<(Ticket, Outcome)> {
        let runner = self.clone();
        self.executors[assignment.ticket.executor]
            .run(0.0, Box::new(move || runner.perform(assignment, None)));
        None
    }

    fn turn_away(
        &self,
        Assignment { ticket, duty }: Assignment,
        failure: Failure,
    ) -> Option<(Ticket, Outcome)> {
        let Duty::Work(mut parcels) = duty else { return None };
        let (stage, now) = (&self.stages[ticket.station], self.runtime.now());
        self.note_start(&parcels, now);
        let mut batch = parcels.remove(0).batch;
        let mut turn = Turn::new(stage, &mut batch, 1);
        let message = turn.take()?;
        turn.fail(&message, failure);
        let results = turn.end();
        stage.step.received.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let mut dispatch = self.dispatch(&ticket, now);
        dispatch.distribute(ticket.station, batch, results);
        let outcome = dispatch.into_outcome();
        Some((ticket, outcome))
    }
}
