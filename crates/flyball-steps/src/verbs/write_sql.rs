use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{
    Attendant, Failure, Halt, Message, Origin, Pending, Wait, Waiter, Work, WriteError, Writer,
};
use flyball_json::{Object, Value};
use flyball_sql::{Session, Table};
use flyball_yaml::Mistake;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::calls::{Retry, within};
use crate::context::Context;
use crate::settings::{Compiled, Expression, Pattern, Template};
use crate::sql::{DatabaseSetting, Server, failure};

/// Tables that messages choose are looked up again past this many.
const MOST_TABLES: usize = 256;

/// Inserts rows into a table, in batches, and passes each message on once its rows are committed. See [SQL](sql.md).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteSql {
    /// A table that exists, as `name` or `schema.name`.
    table: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`. Default: that of the transaction around the step.
    database: Option<Template>,
    /// Gives a message's rows: objects whose keys are columns, or lists of them. Default: the message.
    rows: Option<Expression>,
    /// The columns of a unique key. A row whose key is already there updates that row.
    upsert_on: Option<Vec<String>>,
}

/// Works out where a message goes and what it writes there.
struct Mapping {
    database: DatabaseSetting,
    table: Pattern,
    rows: Option<Compiled>,
    upsert_on: Vec<String>,
    tables: Mutex<Vec<(String, Arc<Place>)>>,
    may_be_survived: bool,
}

struct Place {
    server: Arc<Server>,
    table: Table,
}

struct Batching {
    mapping: Mapping,
    retry: Option<Retry>,
    timeout: Option<Duration>,
    step: String,
    /// What has become of the messages of the last preview.
    verdicts: VecDeque<Option<Failure>>,
}

impl Verb for WriteSql {
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        let mapping = Mapping {
            database: DatabaseSetting::compile(self.database, context)?,
            table: context.compiler.pattern(&self.table.0)?,
            rows: self.rows.map(|rows| context.compiler.expression(&rows)).transpose()?,
            upsert_on: self.upsert_on.unwrap_or_default(),
            tables: Mutex::default(),
            may_be_survived: context.may_survive_failure(),
        };
        if context.nesting.is_in_transaction
            || context.policy.once.is_some()
            || context.policy.repeat.is_some()
        {
            return Ok(Work::Waiter(Box::new(mapping)));
        }
        let retry = context.policy.retry.take().map(|retry| retry.compile(&context.compiler)).transpose()?;
        let (timeout, step) = (context.policy.timeout.take(), context.step.clone());
        Ok(Work::Sink(None, Box::new(Batching { mapping, retry, timeout, step, verdicts: VecDeque::new() })))
    }
}

impl Mapping {
    fn place(
        &self,
        server: Arc<Server>,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Arc<Place>, Failure> {
        let (name, mut tables) = (self.table.required_text("table", message, origin)?, self.tables.lock());
        if let Some((_, place)) =
            tables.iter().find(|(known, place)| *known == name && Arc::ptr_eq(&place.server, &server))
        {
            return Ok(place.clone());
        }
        if tables.len() == MOST_TABLES {
            tables.clear();
        }
        let place = Arc::new(Place { server, table: Table::new(&name, self.upsert_on.clone()) });
        Ok(tables.push_mut((name, place)).1.clone())
    }

    fn rows(&self, message: &Message, origin: &dyn Origin) -> Result<Vec<Object>, Failure> {
        let (mut rows, mut other) = (Vec::with_capacity(1), None);
        let mut add = |value: &Value| {
            for item in value.items() {
                match item {
                    Value::Object(row) => rows.push(row.clone()),
                    _ => other = Some(item.type_name()),
                }
            }
            ControlFlow::Continue(())
        };
        match &self.rows {
            Some(compiled) => {
                drop(
                    compiled
                        .each(Cow::Borrowed(message.value()), message, origin, &mut |value| add(&value))?,
                )
            }
            None => drop(add(message.value())),
        }
        other.map_or(Ok(rows), |found| {
            let reason = format_args!(
                "a row must be an object whose keys are columns, not {found}; make one with `rows`"
            );
            Err(Failure::new("encode", 422, reason))
        })
    }
}

impl Waiter for Mapping {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        attendant: &Attendant,
    ) -> Result<Pending, Failure> {
        let (target, is_guarded) = (self.database.target(message, &**origin)?, self.may_be_survived);
        let (place, rows) =
            (self.place(target.server.clone(), message, &**origin)?, self.rows(message, &**origin)?);
        let statement = move |session: Session| {
            let (session, place, rows) =
                (if is_guarded { session.guarded() } else { session }, place.clone(), rows.clone());
            async move {
                session.write(&place.table, vec![rows]).await?.pop().map_or(Ok(()), |(_, error)| Err(error))
            }
        };
        let (written, value) = (
            target.run(statement, (message.clone(), origin.clone(), attendant.clone())),
            message.value().clone(),
        );
        Ok(Box::pin(async move { written.await.map(|()| vec![value]) }))
    }

    fn wait(&self) -> Wait {
        Wait::Call { has_effects: true, most: 16 }
    }
}

/// The messages of a preview that go to one table.
struct Load<'a> {
    place: Arc<Place>,
    first: (&'a Message, &'a dyn Origin),
    positions: Vec<usize>,
    rows: Vec<Vec<Object>>,
}

impl Batching {
    fn write_load(
        &self,
        Load { place, first: (message, origin), rows, .. }: &Load<'_>,
    ) -> Result<Vec<(usize, flyball_sql::Error)>, Failure> {
        let (Place { server, table }, mut made) = (&**place, 0);
        loop {
            made += 1;
            let attempt =
                server.persist(|| async { server.database.session().write(table, rows.clone()).await });
            let attempt = async { attempt.await.map_err(|error| failure(&error)) };
            let failure =
                match server.network.handle()?.block_on(within(self.timeout, attempt, &server.network)) {
                    Ok(refused) => return Ok(refused),
                    Err(failure) => failure,
                };
            let pause =
                self.retry.as_ref().map(|retry| retry.backoff(made, &failure, &self.step, message, *origin));
            std::thread::sleep(pause.transpose()?.flatten().ok_or(failure)?);
        }
    }
}

impl Writer for Batching {
    fn preview(&mut self, messages: &mut dyn Iterator<Item = (&Message, &dyn Origin)>) -> Result<(), Halt> {
        let (mapping, mut loads, mut verdicts) = (&self.mapping, Vec::<Load<'_>>::new(), VecDeque::new());
        let is_fixed = mapping.table.is_fixed() && matches!(mapping.database, DatabaseSetting::Fixed(_));
        for (position, (message, origin)) in messages.enumerate() {
            let mut add = || {
                let rows = mapping.rows(message, origin)?;
                let index = if is_fixed && !loads.is_empty() {
                    0
                } else {
                    let place =
                        mapping.place(mapping.database.target(message, origin)?.server, message, origin)?;
                    loads.iter().position(|load| Arc::ptr_eq(&load.place, &place)).unwrap_or_else(|| {
                        loads.push(Load {
                            place,
                            first: (message, origin),
                            positions: Vec::new(),
                            rows: Vec::new(),
                        });
                        loads.len() - 1
                    })
                };
                loads[index].positions.push(position);
                loads[index].rows.push(rows);
                Ok(())
            };
            verdicts.push_back(add().err());
        }
        for load in &loads {
            match self.write_load(load) {
                Ok(refused) => refused
                    .iter()
                    .for_each(|(index, error)| verdicts[load.positions[*index]] = Some(failure(error))),
                Err(failure) => {
                    load.positions.iter().for_each(|&position| verdicts[position] = Some(failure.clone()))
                }
            }
        }
        self.verdicts = verdicts;
        Ok(())
    }

    fn write(&mut self, _message: &Message, _origin: &dyn Origin) -> Result<(), WriteError> {
        self.verdicts.pop_front().flatten().map_or(Ok(()), |failure| Err(failure.into()))
    }
}
