//! Saves a cursor, but never past a row that is not done.

use std::collections::BTreeMap;
use std::sync::Arc;

use flyball_engine::Ack;
use flyball_json::{Object, Value};
use flyball_sql::Cursor;
use flyball_store::Namespace;
use parking_lot::Mutex;

use crate::context::Context;
use crate::output::Outputs;

/// A cursor that remembers no more rows than this is saved after every batch.
const CHEAP_ROWS: usize = 1000;

pub(crate) struct Position {
    column: String,
    outputs: Arc<Outputs>,
    /// The rows that were sent since the last mark.
    unmarked: usize,
    ledger: Arc<Ledger>,
}

struct Ledger {
    shelf: Namespace,
    run: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// From the oldest batch that is not done. A batch is None, and a mark is what to save once it is reached.
    entries: BTreeMap<u64, Option<Value>>,
    next: u64,
    reached: Option<Value>,
}

impl Position {
    /// None without `--state`.
    pub fn new(column: &str, context: &Context) -> Option<Self> {
        let shelf = context.services.store.as_ref()?.positions(&context.flow, &context.step);
        let ledger = Arc::new(Ledger { shelf, run: context.id.clone(), state: Mutex::default() });
        Some(Self { column: column.into(), outputs: context.outputs.clone(), unmarked: 0, ledger })
    }

    pub async fn restore(&self, cursor: &mut Cursor) -> Result<(), String> {
        let saved = self.ledger.shelf.get(&self.ledger.run).await.map_err(|error| error.to_string())?;
        let Some(Value::Object(saved)) = saved else { return Ok(()) };
        let column = saved.get(&"column".into()).and_then(Value::as_str).unwrap_or_default();
        if column != self.column {
            return Err(format!(
                "the saved position is in the column `{column}`, not `{}`; to start again, use another `--id`",
                self.column
            ));
        }
        saved.get(&"cursor".into()).into_iter().for_each(|saved| cursor.restore(saved));
        Ok(())
    }

    /// The acknowledgement of a batch of `rows` that has brought `cursor` to where it is.
    pub fn ack(&mut self, rows: usize, cursor: &Cursor) -> Ack {
        let (ledger, batch) = (self.ledger.clone(), self.ledger.state.lock().push(None));
        self.unmarked += rows;
        // A million rows can share one timestamp, and saving them all for each batch would take quadratic time.
        if cursor.remembered() <= CHEAP_ROWS + 2 * self.unmarked {
            self.rest(cursor);
        }
        Ack::new(move |is_done| {
            if is_done {
                ledger.advance(|state| drop(state.entries.remove(&batch)));
            }
        })
    }

    /// Has `cursor` saved once the rows so far are done, unless a failure of the run could still lose them.
    pub fn rest(&mut self, cursor: &Cursor) {
        if !self.outputs.holds_files_back() {
            self.mark(cursor);
        }
    }

    /// For when the run has succeeded.
    pub async fn commit(&mut self, cursor: &Cursor) -> Result<(), String> {
        self.mark(cursor);
        let Some(reached) = self.ledger.state.lock().reached.take() else { return Ok(()) };
        self.ledger.shelf.put(&self.ledger.run, &reached).await.map_err(|error| error.to_string())
    }

    fn mark(&mut self, cursor: &Cursor) {
        if std::mem::take(&mut self.unmarked) > 0 {
            let saved =
                Object::from_iter([("column", self.column.as_str().into()), ("cursor", cursor.save())]);
            self.ledger.advance(|state| _ = state.push(Some(saved.into())));
        }
    }
}

impl Ledger {
    fn advance(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let first_mark = || state.entries.first_entry().filter(|first| first.get().is_some())?.remove();
        if let Some(reached) = std::iter::from_fn(first_mark).last() {
            // If this fails, rows are only read again. The save at the end reports it.
            drop(self.shelf.put(&self.run, &reached));
            state.reached = Some(reached);
        }
    }
}

impl State {
    fn push(&mut self, entry: Option<Value>) -> u64 {
        self.next += 1;
        self.entries.insert(self.next, entry);
        self.next
    }
}
