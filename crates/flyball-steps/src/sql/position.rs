//! Saves a cursor, but never past a row that is not done.

use std::collections::BTreeMap;
use std::sync::Arc;

use flyball_engine::Ack;
use flyball_json::Value;
use flyball_store::{Error, Shelf};
use parking_lot::Mutex;

pub(crate) struct Position {
    shelf: Shelf,
    run: String,
    /// False if the flow's files only appear at its end, so that nothing counts as done before.
    saves_as_it_goes: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The cursor after each batch that is under way or behind one that is, and whether that batch is done.
    batches: BTreeMap<u64, (Value, bool)>,
    next: u64,
    reached: Option<Value>,
}

impl Position {
    pub fn new(shelf: Shelf, run: &str, saves_as_it_goes: bool) -> Arc<Self> {
        Arc::new(Self { shelf, run: run.into(), saves_as_it_goes, state: Mutex::default() })
    }

    pub async fn load(&self) -> Result<Option<Value>, Error> {
        self.shelf.get(&self.run).await
    }

    /// The acknowledgement of a batch that brings the cursor to `cursor`.
    pub fn ack(self: &Arc<Self>, cursor: Value) -> Ack {
        let mut state = self.state.lock();
        state.next += 1;
        let (position, batch) = (self.clone(), state.next);
        state.batches.insert(batch, (cursor, false));
        Ack::new(move |is_done| position.finish(batch, is_done))
    }

    pub async fn save(&self) -> Result<(), Error> {
        let reached = self.state.lock().reached.clone();
        let Some(cursor) = reached else { return Ok(()) };
        self.shelf.put(&self.run, &cursor).await
    }

    fn finish(&self, batch: u64, is_done: bool) {
        let mut state = self.state.lock();
        state.batches.entry(batch).and_modify(|(_, done)| *done = is_done);
        let first_done =
            || state.batches.first_entry().filter(|first| first.get().1).map(|first| first.remove().0);
        let Some(cursor) = std::iter::from_fn(first_done).last() else { return };
        if self.saves_as_it_goes {
            // If this fails, rows are only read again. The save at the end reports it.
            drop(self.shelf.put(&self.run, &cursor));
        }
        state.reached = Some(cursor);
    }
}
