//! `write_sql` outside a transaction: all that has gathered during one commit goes into the next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{JobError, Message, MessageError, Origin, WriteError, Writer};
use flyball_json::Object;
use flyball_sql::Error;
use flyball_yaml::ConfigError;

use super::mapping::Place;
use super::{Mapping, failure};
use crate::calls::{Retry, within};
use crate::context::Context;

/// Each batch waits for the database's disk once, so it has to be long.
const BATCH_BYTES: usize = 8 << 20;

pub(crate) struct Batching {
    mapping: Mapping,
    retry: Option<Retry>,
    timeout: Option<Duration>,
    step: String,
    /// The messages of the last preview that have failed, by position.
    failures: BTreeMap<usize, MessageError>,
    /// The position whose verdict is asked for next.
    next: usize,
}

/// The messages of a preview that go to one table.
struct Load<'a> {
    place: Arc<Place>,
    /// The one that `retry.when` sees.
    first: (&'a Message, &'a dyn Origin),
    positions: Vec<usize>,
    rows: Vec<Vec<Object>>,
}

impl Batching {
    /// Takes the step's `retry` and `timeout`, which then count for a batch.
    pub fn new(mapping: Mapping, context: &mut Context) -> Result<Self, ConfigError> {
        let retry = context.policy.retry.take().map(|retry| retry.compile(&context.compiler)).transpose()?;
        let (timeout, step) = (context.policy.timeout.take(), context.step.clone());
        Ok(Self { mapping, retry, timeout, step, failures: BTreeMap::new(), next: 0 })
    }

    fn add<'a>(
        &self,
        loads: &mut Vec<Load<'a>>,
        position: usize,
        first @ (message, origin): (&'a Message, &'a dyn Origin),
    ) -> Result<(), MessageError> {
        let (rows, mut index) = (self.mapping.rows(message, origin)?, 0);
        if loads.is_empty() || !self.mapping.has_one_place() {
            let place = self.mapping.place(message, origin)?;
            index = loads.iter().position(|load| Arc::ptr_eq(&load.place, &place)).unwrap_or(loads.len());
            if index == loads.len() {
                loads.push(Load { place, first, positions: Vec::new(), rows: Vec::new() });
            }
        }
        loads[index].positions.push(position);
        loads[index].rows.push(rows);
        Ok(())
    }

    /// Gives the messages that were refused, by their position in `rows`.
    fn commit_rows(
        &self,
        Place { server, table }: &Place,
        rows: Vec<Vec<Object>>,
        (message, origin): (&Message, &dyn Origin),
    ) -> Result<Vec<(usize, Error)>, MessageError> {
        let (session, rows, mut made) = (server.database.session(), Arc::new(rows), 0);
        loop {
            made += 1;
            let attempt = async {
                server.persist(|| session.write(table, rows.clone())).await.map_err(|error| failure(&error))
            };
            let failure =
                match server.network.handle()?.block_on(within(self.timeout, attempt, &server.network)) {
                    Ok(refused) => return Ok(refused),
                    Err(failure) => failure,
                };
            let pause =
                self.retry.as_ref().map(|retry| retry.backoff(made, &failure, &self.step, message, origin));
            match pause.transpose()?.flatten() {
                Some(pause) => std::thread::sleep(pause),
                None if made > 1 => {
                    return Err(failure.with_context(format_args!(" (after {made} attempts)")));
                }
                None => return Err(failure),
            }
        }
    }
}

impl Writer for Batching {
    fn preview(
        &mut self,
        messages: &mut dyn Iterator<Item = (&Message, &dyn Origin)>,
    ) -> Result<(), JobError> {
        let (mut loads, mut failures) = (Vec::new(), BTreeMap::new());
        for (position, message) in messages.enumerate() {
            if let Err(failure) = self.add(&mut loads, position, message) {
                failures.insert(position, failure);
            }
        }
        for Load { place, first, positions, rows } in loads {
            match self.commit_rows(&place, rows, first) {
                Ok(refused) => {
                    failures.extend(refused.iter().map(|(index, error)| (positions[*index], failure(error))))
                }
                Err(failure) => {
                    failures.extend(positions.into_iter().map(|position| (position, failure.clone())))
                }
            }
        }
        (self.failures, self.next) = (failures, 0);
        Ok(())
    }

    fn write(&mut self, _message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        self.next += 1;
        self.failures.remove(&(self.next - 1)).map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn appetite(&self) -> usize {
        BATCH_BYTES
    }
}
