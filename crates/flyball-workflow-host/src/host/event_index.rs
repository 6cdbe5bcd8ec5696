//! The index by which instances find events.
//!
//! Every stored event has its key for every shape that any instance has listened with.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use flyball_json::Value;
use flyball_store::{Error, ErrorKind, NewEvent, StoredEvent, WorkflowTransaction};
use flyball_workflow::{Event, Indexer, ReceivedEvent, Shape};

const PAGE_SIZE: i64 = 1024;

#[derive(Default)]
pub(super) struct EventIndex {
    shapes: HashSet<Shape>,
    /// By the type of event. Those under the empty type apply to all.
    indexers: HashMap<String, Vec<Indexer>>,
    last_shape: i64,
    is_current: bool,
}

pub(super) fn arrival(stored: &StoredEvent) -> Result<ReceivedEvent, Error> {
    Ok(ReceivedEvent {
        number: stored.number as u64,
        time: stored.time,
        is_own: false,
        event: parse(stored)?,
    })
}

fn parse(stored: &StoredEvent) -> Result<Event, Error> {
    let damaged = |reason: &dyn Display| {
        Error::new(
            ErrorKind::Damaged,
            format_args!("the stored event {} is damaged: {reason}", stored.number),
        )
    };
    let envelope = stored.body.parse::<Value>().map_err(|error| damaged(&error))?;
    Event::new(envelope).map_err(|error| damaged(&error))
}

impl EventIndex {
    /// Notes that the store may have shapes that this does not, since another process can add them.
    pub fn mark_stale(&mut self) {
        self.is_current = false;
    }

    fn refresh(&mut self, transaction: &WorkflowTransaction<'_>) -> Result<(), Error> {
        if self.is_current {
            return Ok(());
        }
        for (number, kind, extractors) in transaction.shapes_after(self.last_shape)? {
            let shape = Shape { kind, extractors };
            self.indexers.entry(shape.kind.clone()).or_default().push(Indexer::new(shape.clone()));
            self.shapes.insert(shape);
            self.last_shape = number;
        }
        self.is_current = true;
        Ok(())
    }

    /// Stores an event with the other columns of `row`, and says whether it is new.
    pub fn add(
        &mut self,
        transaction: &WorkflowTransaction<'_>,
        event: &Event,
        row: NewEvent<'_>,
    ) -> Result<bool, Error> {
        self.refresh(transaction)?;
        let identity = event.identity();
        let body = event.envelope().to_string();
        let added = transaction.add_event(NewEvent {
            identity: &identity,
            kind: event.kind(),
            body: &body,
            ..row
        })?;
        let Some(number) = added else { return Ok(false) };
        for kind in [event.kind(), ""] {
            for indexer in self.indexers.get(kind).into_iter().flatten() {
                if let Some(key) = indexer.key(event) {
                    transaction.add_key(key, number, row.time)?;
                }
            }
        }
        Ok(true)
    }

    /// If `shape` is new, gives the events that are already stored their keys for it.
    pub fn require(&mut self, transaction: &WorkflowTransaction<'_>, shape: &Shape) -> Result<(), Error> {
        self.refresh(transaction)?;
        if self.shapes.contains(shape) {
            return Ok(());
        }
        transaction.add_shape(&shape.kind, &shape.extractors)?;
        self.mark_stale();
        let indexer = Indexer::new(shape.clone());
        let mut after = 0;
        loop {
            let page = transaction.events_after(&shape.kind, after, PAGE_SIZE)?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.number;
            for stored in &page {
                if let Some(key) = indexer.key(&parse(stored)?) {
                    transaction.add_key(key, stored.number, stored.time)?;
                }
            }
        }
    }
}
