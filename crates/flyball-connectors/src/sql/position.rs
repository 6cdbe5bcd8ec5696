//! The position of `read_sql` in the store.
//!
//! It is a low watermark: a cursor is saved only when all the rows that were sent before it are done.

use std::collections::BTreeMap;
use std::sync::Arc;

use flyball_component::{BuildContext, FlowInfo, Logger};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use flyball_sql::{Address, Cursor};
use flyball_store::Namespace;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

/// A cursor that remembers no more rows than this is saved after every batch.
const CHEAP_ROWS: usize = 1000;

/// Why a position cannot be restored or saved.
#[derive(Debug, thiserror::Error)]
pub(super) enum PositionError {
    #[error(
        "the saved position is in the column `{saved}`, not `{wanted}`; to start again, use another `--id`"
    )]
    OtherColumn { saved: String, wanted: String },
    #[error(transparent)]
    Store(#[from] flyball_store::Error),
}

/// The stored format, `{"column": NAME, "cursor": …, "query": HASH}`. Released versions have written it without
/// `query`, and that must stay readable.
struct StoredPosition {
    column: String,
    /// As [`Cursor::save`] gives it.
    cursor: Value,
    query_hash: Option<String>,
}

/// Restores and saves one step's cursor.
pub(super) struct Position {
    column: String,
    /// Of the query and its database.
    query_hash: String,
    step: String,
    log: Logger,
    flow: Arc<FlowInfo>,
    rows_since_snapshot: usize,
    watermark: Arc<Watermark>,
}

/// What the step shares with the acknowledgements of its batches.
struct Watermark {
    namespace: Namespace,
    /// The run's id.
    key: String,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// In the order of sending, from the oldest batch that is not done.
    entries: BTreeMap<u64, Entry>,
    last_id: u64,
    /// The latest snapshot with no batch before it.
    reached: Option<Value>,
}

enum Entry {
    PendingBatch,
    /// A [`StoredPosition`], to be saved once it is first.
    Snapshot(Value),
}

impl StoredPosition {
    fn from_value(value: &Value) -> Option<Self> {
        let Value::Object(_) = value else { return None };
        Some(Self {
            column: value.field("column").and_then(Value::as_str).unwrap_or_default().into(),
            cursor: value.field("cursor").cloned().unwrap_or_default(),
            query_hash: value.field("query").and_then(Value::as_str).map(String::from),
        })
    }

    fn into_value(self) -> Value {
        let query = self.query_hash.map_or(Value::Null, Value::from);
        Object::from_iter([("column", self.column.into()), ("cursor", self.cursor), ("query", query)]).into()
    }
}

impl Position {
    /// None without `--state`.
    pub fn new(column: &str, query: &str, address: &Address, context: &BuildContext<'_>) -> Option<Self> {
        let store = context.services().store.as_ref()?;
        let watermark = Watermark {
            namespace: store.positions(&context.flow.name, context.step),
            key: context.flow.id.clone(),
            queue: Mutex::default(),
        };
        Some(Self {
            column: column.into(),
            query_hash: format!("{:016x}", xxh3_64(format!("{address} {query}").as_bytes())),
            step: context.step.into(),
            log: context.log(),
            flow: context.flow.info.clone(),
            rows_since_snapshot: 0,
            watermark: Arc::new(watermark),
        })
    }

    /// Moves `cursor` to where an earlier run has left it.
    pub async fn restore(&mut self, cursor: &mut Cursor) -> Result<(), PositionError> {
        let value = self.watermark.namespace.get(&self.watermark.key).await?;
        let Some(stored) = value.as_ref().and_then(StoredPosition::from_value) else { return Ok(()) };
        if stored.column != self.column {
            return Err(PositionError::OtherColumn { saved: stored.column, wanted: self.column.clone() });
        }
        // Most changes, such as another column in the result, leave the position right. So this is no error.
        if stored.query_hash.is_some_and(|hash| hash != self.query_hash) {
            self.log.warn(format_args!(
                "`query` or `database` has changed, but it goes on from the saved `{}`, so earlier rows are not read; to read them, run `flyball state forget {}`",
                self.column, self.step
            ));
            self.note_change();
        }
        cursor.restore(&stored.cursor);
        Ok(())
    }

    /// The acknowledgement of a batch of `rows` that has brought `cursor` to where it is.
    pub fn track_batch(&mut self, rows: usize, cursor: &Cursor) -> Ack {
        let id = self.watermark.queue.lock().push(Entry::PendingBatch);
        self.rows_since_snapshot += rows;
        // A million rows can share one timestamp, and saving them all for each batch would take quadratic time.
        if cursor.remembered() <= CHEAP_ROWS + 2 * self.rows_since_snapshot {
            self.save_when_done(cursor);
        }
        let watermark = self.watermark.clone();
        Ack::new(move |is_done| {
            if is_done {
                let mut queue = watermark.queue.lock();
                queue.entries.remove(&id);
                watermark.advance(&mut queue);
            }
        })
    }

    /// For when the cursor has changed without a row being sent.
    pub fn note_change(&mut self) {
        self.rows_since_snapshot += 1;
    }

    /// Has `cursor` saved once the rows so far are done, unless a failure of the run could still lose them.
    pub fn save_when_done(&mut self, cursor: &Cursor) {
        if !self.flow.facts().stages_files() {
            self.snapshot(cursor);
        }
    }

    /// For when the run has succeeded.
    pub async fn commit(&mut self, cursor: &Cursor) -> Result<(), PositionError> {
        self.snapshot(cursor);
        let reached = self.watermark.queue.lock().reached.take();
        if let Some(reached) = reached {
            self.watermark.namespace.put(&self.watermark.key, &reached).await?;
        }
        Ok(())
    }

    fn snapshot(&mut self, cursor: &Cursor) {
        if self.rows_since_snapshot == 0 {
            return;
        }
        self.rows_since_snapshot = 0;
        let stored = StoredPosition {
            column: self.column.clone(),
            cursor: cursor.save(),
            query_hash: Some(self.query_hash.clone()),
        };
        let mut queue = self.watermark.queue.lock();
        queue.push(Entry::Snapshot(stored.into_value()));
        self.watermark.advance(&mut queue);
    }
}

impl Watermark {
    /// Saves the latest snapshot that no batch holds back. The lock on `queue` keeps the saves in order.
    fn advance(&self, queue: &mut Queue) {
        let Some(snapshot) = queue.pop_snapshots() else { return };
        // If this fails, rows are only read again. The save at the end reports it.
        drop(self.namespace.put(&self.key, &snapshot));
        queue.reached = Some(snapshot);
    }
}

impl Queue {
    fn push(&mut self, entry: Entry) -> u64 {
        self.last_id += 1;
        self.entries.insert(self.last_id, entry);
        self.last_id
    }

    /// Removes the snapshots at the front, and gives the last of them.
    fn pop_snapshots(&mut self) -> Option<Value> {
        let mut last = None;
        while let Some(first) = self.entries.first_entry()
            && let Entry::Snapshot(snapshot) = first.get()
        {
            last = Some(snapshot.clone());
            first.remove();
        }
        last
    }
}
