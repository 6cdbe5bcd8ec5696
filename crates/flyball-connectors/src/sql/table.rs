//! The tables that `write_sql` writes to, and the rows that it makes of a message.
//!
//! The rows of one message are written together or not at all.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use flyball_component::settings::{Compiled, Pattern};
use flyball_component::sink::{BatchSink, Items, Outcome, SinkError};
use flyball_component::unwritable;
use flyball_engine::{Message, MessageError, Origin, Retryability};
use flyball_json::{Object, Value};
use flyball_sql::{Error, Messages, Session, Table, attach_originals};
use parking_lot::Mutex;

use super::error::message_error;
use super::outage::{OutagePolicy, cause};
use super::server::{RunError, Server};
use super::settings::DatabaseSetting;

/// Tables that messages choose are looked up again past this many.
const MAX_TABLES: usize = 256;

/// Finds the table for each message.
pub(super) struct Tables {
    database: DatabaseSetting,
    outages: Option<Arc<OutagePolicy>>,
    name: Pattern,
    rows: Option<Arc<Compiled>>,
    upsert_on: Vec<String>,
    /// The only table, if no message can choose another.
    fixed: OnceLock<Arc<TableSink>>,
    by_name: Mutex<Vec<(String, Arc<TableSink>)>>,
}

/// One table of one database.
pub(super) struct TableSink {
    pub server: Arc<Server>,
    pub outages: Option<Arc<OutagePolicy>>,
    pub table: Table,
    rows: Option<Arc<Compiled>>,
}

impl Tables {
    pub fn new(
        database: DatabaseSetting,
        outages: Option<Arc<OutagePolicy>>,
        name: Pattern,
        rows: Option<Compiled>,
        upsert_on: Vec<String>,
    ) -> Self {
        Self {
            database,
            outages,
            name,
            rows: rows.map(Arc::new),
            upsert_on,
            fixed: OnceLock::new(),
            by_name: Mutex::default(),
        }
    }

    pub fn get(&self, message: &Message, origin: &dyn Origin) -> Result<Arc<TableSink>, MessageError> {
        if let Some(sink) = self.fixed.get() {
            return Ok(sink.clone());
        }
        let server = self.database.server(message, origin)?;
        let name = self.name.required_text("table", message, origin)?;
        let sink = self.get_or_insert(server, name);
        if self.name.is_fixed() && matches!(self.database, DatabaseSetting::Fixed(_)) {
            self.fixed.get_or_init(|| sink.clone());
        }
        Ok(sink)
    }

    fn get_or_insert(&self, server: Arc<Server>, name: String) -> Arc<TableSink> {
        let mut tables = self.by_name.lock();
        let known = tables.iter().find(|(known, sink)| *known == name && Arc::ptr_eq(&sink.server, &server));
        if let Some((_, sink)) = known {
            return sink.clone();
        }
        if tables.len() == MAX_TABLES {
            tables.clear();
        }
        let table = Table::new(&name, self.upsert_on.clone());
        let sink =
            Arc::new(TableSink { server, outages: self.outages.clone(), table, rows: self.rows.clone() });
        tables.push((name, sink.clone()));
        sink
    }
}

impl TableSink {
    fn checked<'a>(&self, items: &'a Items<Vec<Object>>) -> &'a Messages {
        items.derived(|| Messages::checked(items.shared(), &self.table))
    }
}

impl BatchSink for TableSink {
    type Item = Vec<Object>;

    fn encode(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Object>, MessageError> {
        let mut rows = Vec::with_capacity(1);
        let mut wrong_type = None;
        let mut add = |value: &Value| {
            for item in value.items() {
                match item {
                    Value::Object(row) => rows.push(row.clone()),
                    other => wrong_type = Some(other.type_name()),
                }
            }
        };
        if let Some(expression) = &self.rows {
            let _ = expression.each(Cow::Borrowed(message.value()), message, origin, &mut |value| {
                add(&value);
                ControlFlow::Continue(())
            })?;
        } else {
            add(message.value());
        }
        if let Some(originals) = origin.annotation(message.record()) {
            for row in &mut rows {
                attach_originals(row, originals);
            }
        }
        match wrong_type {
            None => Ok(rows),
            Some(found) => Err(unwritable(format_args!(
                "a row must be an object whose keys are columns, not {found}; make one with `rows`"
            ))),
        }
    }

    fn prepare(&self, items: &Items<Vec<Object>>) {
        self.checked(items);
    }

    /// One transaction, which leaves out the messages that the database refuses.
    async fn write(&self, items: &Items<Vec<Object>>) -> Result<Vec<Outcome>, SinkError> {
        let statement =
            |session: Session| async move { session.write(&self.table, self.checked(items).clone()).await };
        let refused =
            self.server.run(statement, self.outages.as_deref()).await.map_err(|error| match error {
                RunError::Failed(error) => SinkError::Failed(message_error(&error)),
                RunError::Outage(error) => SinkError::Unavailable(cause(&error)),
            })?;
        let mut outcomes = vec![Outcome::Written; items.len()];
        for (index, error) in refused {
            outcomes[index] = outcome_of_refusal(&error);
        }
        Ok(outcomes)
    }
}

pub(super) fn outcome_of_refusal(error: &Error) -> Outcome {
    let error = message_error(error);
    if error.retryability() == Retryability::Permanent {
        Outcome::Rejected(error)
    } else {
        Outcome::Failed(error)
    }
}
