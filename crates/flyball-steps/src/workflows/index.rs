//! Gives each event its key for every shape that any instance has listened with.

use std::collections::{HashMap, HashSet};

use flyball_store::{Error, NewEvent, StoredEvent, WorkflowTransaction};
use flyball_workflow::{Arrival, Event, Indexer, Shape};

const PAGE: i64 = 1024;

#[derive(Default)]
pub(super) struct Index {
    shapes: HashSet<Shape>,
    by_kind: HashMap<String, Vec<Indexer>>,
    last_shape: i64,
    is_current: bool,
}

pub(super) fn arrival(stored: &StoredEvent) -> Result<Arrival, Error> {
    Ok(Arrival { number: stored.number as u64, time: stored.time, is_own: false, event: parsed(stored)? })
}

fn parsed(stored: &StoredEvent) -> Result<Event, Error> {
    let event = stored.body.parse().map_err(|error| format!("{error}")).and_then(Event::new);
    Ok(event.map_err(|reason| format!("the stored event {} is damaged: {reason}", stored.number))?)
}

impl Index {
    /// Another process may have added shapes.
    pub fn forget_being_current(&mut self) {
        self.is_current = false;
    }

    fn catch_up(&mut self, entries: &WorkflowTransaction<'_>) -> Result<(), Error> {
        if !std::mem::replace(&mut self.is_current, true) {
            for (number, kind, extractors) in entries.shapes_after(self.last_shape)? {
                let shape = Shape { kind, extractors };
                self.by_kind.entry(shape.kind.clone()).or_default().push(Indexer::new(shape.clone()));
                self.shapes.insert(shape);
                self.last_shape = number;
            }
        }
        Ok(())
    }

    /// Stores an event with the other columns of `row`, and says whether it is new.
    pub fn add(
        &mut self,
        entries: &WorkflowTransaction<'_>,
        event: &Event,
        row: NewEvent<'_>,
    ) -> Result<bool, Error> {
        self.catch_up(entries)?;
        let (identity, body) = (&event.identity(), &event.envelope().to_string());
        let Some(number) = entries.add_event(NewEvent { identity, kind: event.kind(), body, ..row })? else {
            return Ok(false);
        };
        let indexers = [event.kind(), ""].into_iter().filter_map(|kind| self.by_kind.get(kind)).flatten();
        indexers
            .filter_map(|indexer| indexer.key(event))
            .try_for_each(|key| entries.add_key(key, number, row.time))?;
        Ok(true)
    }

    /// If `shape` is new, gives the events that are already stored their keys for it.
    pub fn require(&mut self, entries: &WorkflowTransaction<'_>, shape: &Shape) -> Result<(), Error> {
        self.catch_up(entries)?;
        if self.shapes.contains(shape) {
            return Ok(());
        }
        entries.add_shape(&shape.kind, &shape.extractors)?;
        self.is_current = false;
        let (indexer, mut after) = (Indexer::new(shape.clone()), 0);
        loop {
            let page = entries.events_after(&shape.kind, after, PAGE)?;
            let Some(last) = page.last() else { return Ok(()) };
            after = last.number;
            for stored in &page {
                indexer
                    .key(&parsed(stored)?)
                    .map_or(Ok(()), |key| entries.add_key(key, stored.number, stored.time))?;
            }
        }
    }
}
