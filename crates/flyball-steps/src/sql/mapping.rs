//! Where `write_sql` sends a message, and the rows that it makes of it.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_json::{Object, Value};
use flyball_sql::{Session, Table};
use parking_lot::Mutex;

use super::{DatabaseSetting, Server};
use crate::settings::{Compiled, Pattern};

/// Tables that messages choose are looked up again past this many.
const MAX_TABLES: usize = 256;
const MAX_IN_FLIGHT: usize = 16;

/// As a step, it writes each message by itself.
pub(crate) struct Mapping {
    database: DatabaseSetting,
    table: Pattern,
    rows: Option<Compiled>,
    upsert_on: Vec<String>,
    tables: Mutex<Vec<(String, Arc<Place>)>>,
}

pub(super) struct Place {
    pub server: Arc<Server>,
    pub table: Table,
}

impl Mapping {
    pub fn new(
        database: DatabaseSetting,
        table: Pattern,
        rows: Option<Compiled>,
        upsert_on: Vec<String>,
    ) -> Self {
        Self { database, table, rows, upsert_on, tables: Mutex::default() }
    }

    pub(super) fn has_one_place(&self) -> bool {
        self.table.is_fixed() && matches!(self.database, DatabaseSetting::Fixed(_))
    }

    pub(super) fn place(&self, message: &Message, origin: &dyn Origin) -> Result<Arc<Place>, MessageError> {
        let server = self.database.target(message, origin)?.server;
        let (name, mut tables) = (self.table.required_text("table", message, origin)?, self.tables.lock());
        let known =
            tables.iter().find(|(known, place)| *known == name && Arc::ptr_eq(&place.server, &server));
        if let Some((_, place)) = known {
            return Ok(place.clone());
        }
        if tables.len() == MAX_TABLES {
            tables.clear();
        }
        let place = Arc::new(Place { server, table: Table::new(&name, self.upsert_on.clone()) });
        Ok(tables.push_mut((name, place)).1.clone())
    }

    pub(super) fn rows(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Object>, MessageError> {
        let (mut rows, mut other) = (Vec::with_capacity(1), None);
        let mut add = |value: &Value| {
            for item in value.items() {
                match item {
                    Value::Object(row) => rows.push(row.clone()),
                    _ => other = Some(item.type_name()),
                }
            }
        };
        if let Some(compiled) = &self.rows {
            let _ = compiled.each(Cow::Borrowed(message.value()), message, origin, &mut |value| {
                add(&value);
                ControlFlow::Continue(())
            })?;
        } else {
            add(message.value());
        }
        other.map_or(Ok(rows), |found| {
            let reason = format_args!(
                "a row must be an object whose keys are columns, not {found}; make one with `rows`"
            );
            Err(MessageError::new("encode", 422, reason))
        })
    }
}

impl AsyncOperator for Mapping {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let (place, rows) = (self.place(message, &**origin)?, Arc::new(vec![self.rows(message, &**origin)?]));
        let statement = move |session: Session| {
            let (place, rows) = (place.clone(), rows.clone());
            async move { session.write(&place.table, rows).await?.pop().map_or(Ok(()), |(_, error)| Err(error)) }
        };
        let target = self.database.target(message, &**origin)?;
        let written = target.run(statement, (message.clone(), origin.clone(), call_context.clone()));
        let value = message.value().clone();
        Ok(Box::pin(async move { written.await.map(|()| vec![value]) }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, most: MAX_IN_FLIGHT }
    }
}
