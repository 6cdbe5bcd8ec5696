//! The position of `read_sql` in the store.
//!
//! It is saved with checkpoints, and outlasts the run. While a run may yet give up what it has made of its rows, the
//! position is only in that run's checkpoint.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use flyball_component::state::{StateHandle, StateKind};
use flyball_component::{BuildContext, FlowInfo, Logger};
use flyball_engine::Ack;
use flyball_json::{Object, Value};
use flyball_sql::{Address, Cursor};
use flyball_store::Namespace;
use xxhash_rust::xxh3::xxh3_64;

const ROW: &str = "position";
/// A cursor that remembers no more rows than this is saved after every batch.
const CHEAP_ROWS: usize = 1000;

/// Why a position cannot be restored or saved.
#[derive(Debug, thiserror::Error)]
pub(super) enum PositionError {
    #[error(
        "the saved position is in the column `{saved}`, not `{wanted}`; to start again, use another `--id`"
    )]
    OtherColumn { saved: String, wanted: String },
    #[error("{0}")]
    Sync(String),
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
    unsaved_rows: usize,
    /// As it was last saved in this run, or in the checkpoint that this goes on from.
    saved: Option<Value>,
    /// How many batches are not done.
    open_batches: Arc<AtomicUsize>,
    state: StateHandle,
    namespace: Namespace,
    /// The run's id.
    key: String,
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
        Some(Self {
            column: column.into(),
            query_hash: format!("{:016x}", xxh3_64(format!("{address} {query}").as_bytes())),
            step: context.step.into(),
            log: context.log(),
            flow: context.flow.info.clone(),
            unsaved_rows: 0,
            saved: None,
            open_batches: Arc::default(),
            state: context.state_for(StateKind::Position, Some(("cursor", column))),
            namespace: store.positions(&context.flow.name, context.step),
            key: context.flow.id.clone(),
        })
    }

    /// Moves `cursor` to where an earlier run has left it.
    pub async fn restore(&mut self, cursor: &mut Cursor) -> Result<(), PositionError> {
        self.saved = self.state.take_saved().remove(ROW);
        let value = match &self.saved {
            Some(value) => Some(value.clone()),
            None => self.namespace.get(&self.key).await?,
        };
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

    /// For a batch of `rows` that has brought `cursor` to where it is, and has entered the job.
    pub fn admit(&mut self, rows: usize, cursor: &Cursor) {
        self.unsaved_rows += rows;
        // A million rows can share one timestamp, and saving them all for each batch would take quadratic time.
        if cursor.remembered() <= CHEAP_ROWS + 2 * self.unsaved_rows {
            self.save(cursor);
        }
    }

    /// For when the cursor has changed without a row being sent.
    pub fn note_change(&mut self) {
        self.unsaved_rows += 1;
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved_rows == 0
    }

    /// Has `cursor` saved with the next checkpoint. All rows before it must have entered the job.
    pub fn save(&mut self, cursor: &Cursor) {
        if self.is_saved() {
            return;
        }
        self.unsaved_rows = 0;
        let stored = StoredPosition {
            column: self.column.clone(),
            cursor: cursor.save(),
            query_hash: Some(self.query_hash.clone()),
        };
        let value = self.saved.insert(stored.into_value());
        if !self.state.run().is_periodic() {
            return;
        }
        if self.flow.facts().is_provisional {
            self.state.put(ROW.into(), value);
        } else {
            self.state.remove(ROW.into());
            self.state.put_lasting(self.namespace.value(&self.key, value));
        }
    }

    /// For a batch that is about to be sent.
    pub fn ack(&self) -> Ack {
        let open_batches = self.open_batches.clone();
        open_batches.fetch_add(1, Relaxed);
        Ack::new(move |is_done| _ = open_batches.fetch_sub(usize::from(is_done), Relaxed))
    }

    /// In a run that has no checkpoint, stores the position if all rows before it are done.
    pub async fn store_if_done(&mut self) -> Result<(), PositionError> {
        let is_done = !self.state.is_active() && self.open_batches.load(Relaxed) == 0;
        if let Some(value) = self.saved.take_if(|_| is_done) {
            self.state.run().sync(&[]).map_err(PositionError::Sync)?;
            self.namespace.put(&self.key, &value).await?;
        }
        Ok(())
    }

    /// For when the run has succeeded.
    pub async fn commit(&mut self) -> Result<(), PositionError> {
        if let Some(value) = &self.saved {
            self.state.put_lasting(self.namespace.value(&self.key, value));
        }
        self.store_if_done().await
    }
}
