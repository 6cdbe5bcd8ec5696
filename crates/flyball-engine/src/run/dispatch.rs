use std::time::Instant;

use crate::schedule::{Outcome, Output, Parcel, Ticket};
use crate::stage::{ExecutorId, Placement, Stage, StageId};
use crate::turn::Results;
use crate::{Batch, JobError};

/// Sorts what one assignment makes into calls that it has yet to make and parcels for other stations.
pub(super) struct Dispatch<'a> {
    pub stages: &'a [Stage],
    /// The top one is next, so that messages go all the way through while they are in the cache.
    pub calls: Vec<(StageId, Batch)>,
    pub parcel_bytes: usize,
    pub halt: Option<JobError>,
    /// The latest reading of the clock.
    pub now: Instant,
    parcels: Vec<Parcel>,
    pub station: StageId,
    home: ExecutorId,
}

impl<'a> Dispatch<'a> {
    pub fn new(stages: &'a [Stage], ticket: &Ticket, now: Instant) -> Self {
        let (station, home) = (ticket.station, ticket.home);
        Self {
            stages,
            calls: Vec::new(),
            parcel_bytes: 0,
            halt: None,
            now,
            parcels: Vec::new(),
            station,
            home,
        }
    }

    /// The stage whose queue the assignment came from.
    pub fn stage(&self) -> &'a Stage {
        &self.stages[self.station]
    }

    pub fn send(&mut self, to: StageId, batch: Batch) {
        if matches!(self.stages[to].placement, Placement::Inline { .. }) {
            return self.calls.push((to, batch));
        }
        let parcel = Parcel { to, bytes: batch.weigh(), batch, home: self.home, since: Some(self.now) };
        self.parcel_bytes += parcel.bytes;
        let separate = match self.parcels.iter_mut().rfind(|earlier| earlier.to == to) {
            Some(earlier) => earlier.absorb(parcel),
            None => Some(parcel),
        };
        self.parcels.extend(separate);
    }

    /// Sends on what a turn of `stage` made of `input`, and keeps the rest of `input` for later.
    pub fn distribute(&mut self, stage: StageId, input: Batch, results: Results) {
        let below = self.calls.len();
        for (messages, readers) in results.ports.into_iter().zip(&self.stages[stage].readers) {
            if let (false, Some((&last, others))) = (messages.is_empty(), readers.split_last()) {
                for &reader in others {
                    self.send(reader, input.derive(messages.clone()));
                }
                self.send(last, input.derive(messages));
            }
        }
        if results.halt.is_some() {
            // Only the messages ahead of the halt go on. The others are dropped unsettled.
            self.halt = results.halt;
            self.calls.drain(..below);
        } else {
            self.keep_rest(below, stage, input);
        }
    }

    pub fn keep_rest(&mut self, below: usize, stage: StageId, input: Batch) {
        if input.messages.is_empty() {
            input.settle();
        } else {
            self.calls.insert(below, (stage, input));
        }
    }

    pub fn into_outcome(mut self) -> Outcome {
        // A head that found its join's queue full would block the parts that the join waits for.
        self.parcels.sort_by_key(|parcel| !self.stages[parcel.to].is_counted);
        let home = self.home;
        let leftovers =
            self.calls.into_iter().rev().map(|(to, batch)| Parcel { to, batch, bytes: 0, home, since: None });
        for parcel in &self.parcels {
            self.stages[parcel.to].step.enqueue(parcel.batch.len(), self.now);
        }
        let outputs = self.parcels.into_iter().map(Output::Parcel).chain(self.halt.map(Output::Halt));
        Outcome { outputs: outputs.collect(), leftovers: leftovers.collect(), idle_since: None }
    }
}
