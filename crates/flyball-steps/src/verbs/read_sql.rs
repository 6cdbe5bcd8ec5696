use std::sync::Arc;
use std::time::Instant;

use flyball_engine::{Ack, Batch, Demand, Halt, Origin, Pull, Source, Work};
use flyball_json::{Object, Value};
use flyball_sql::{Cursor, Error, Lookback, Rows};
use flyball_yaml::Mistake;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Verb;
use crate::context::Context;
use crate::input::basic_meta;
use crate::settings::Template;
use crate::sql::{DatabaseSetting, Position, Server, failure, query_text};
use crate::{Duration, Level, Log};

/// A source of the rows of a query, as they arrive. See [SQL](sql.md#reading).
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadSql {
    /// The query.
    #[schemars(with = "String")]
    query: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`.
    #[schemars(with = "String")]
    database: Template,
    /// Runs the query again this long after it has ended, without end. Default: it runs once.
    every: Option<Duration>,
    /// A column that grows with each new row. Each row is then read once, and with `--state` also across runs.
    cursor: Option<String>,
    /// How far back from the cursor to look for rows that commit late: a number, or a duration for a timestamp.
    /// Default: `100` or `1m`.
    #[schemars(with = "Option<String>")]
    lookback: Option<LookbackSetting>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct LookbackSetting(Lookback);

struct Reading {
    server: Arc<Server>,
    query: String,
    every: Option<Duration>,
    cursor: Option<Cursor>,
    position: Option<Arc<Position>>,
    rows: Option<Rows>,
    /// When the query is to be run next. None before the first time.
    due: Option<Instant>,
    sent: u64,
    step: String,
    seed: u64,
    log: Arc<dyn Log>,
}

struct Fetched {
    rows: Vec<Value>,
    first: u64,
    /// Whether a row is known by what it holds, and not by its position.
    has_cursor: bool,
    seed: u64,
    time: Timestamp,
}

impl Verb for ReadSql {
    fn build(self, context: &mut Context) -> Result<Work, Mistake> {
        let DatabaseSetting::Fixed(server) = DatabaseSetting::compile(Some(self.database), context)? else {
            return Err(context.mistake("database", "a source has no message to take its `database` from"));
        };
        if self.lookback.is_some() && self.cursor.is_none() {
            return Err(
                context.mistake("lookback", "`lookback` counts back from a `cursor`; name that column")
            );
        }
        if self.every.is_some() {
            context.outputs.expect_no_end();
        }
        context.progress.add_source();
        let shelf = context.store.as_ref().map(|store| store.positions(&context.flow, &context.step));
        Ok(Work::Source(Box::new(Reading {
            server,
            query: query_text(&self.query, context)?,
            every: self.every,
            position: self
                .cursor
                .as_ref()
                .and(shelf)
                .map(|shelf| Position::new(shelf, &context.id, self.every.is_some())),
            cursor: self.cursor.map(|column| Cursor::new(&column, self.lookback.map(|lookback| lookback.0))),
            rows: None,
            due: None,
            sent: 0,
            step: context.step.clone(),
            seed: xxh3_64(format!("{}/{}", context.flow, context.step).as_bytes()),
            log: context.log.clone(),
        })))
    }
}

impl Reading {
    /// The next rows that are new, or none at the end of the query.
    async fn fetch(&mut self) -> Result<Option<Vec<Value>>, Error> {
        let mut made = 0;
        loop {
            made += 1;
            let fetched = self.fetch_once().await;
            // Without a cursor, starting again would send rows twice.
            let can_resume = self.cursor.is_some() || self.sent == 0;
            let pause = self.server.pause_after(made, fetched.as_ref().err()).filter(|_| can_resume);
            let Some(pause) = pause else { return fetched };
            tokio::time::sleep(pause).await;
        }
    }

    async fn fetch_once(&mut self) -> Result<Option<Vec<Value>>, Error> {
        let mut rows = match self.rows.take() {
            Some(rows) => rows,
            None => self.server.database.read(&self.query, self.cursor.as_ref()).await?,
        };
        while let Some(chunk) = rows.next().await? {
            let mut new = Vec::with_capacity(chunk.len());
            for row in chunk {
                if self.cursor.as_mut().map_or(Ok(true), |cursor| cursor.admit(&row))? {
                    new.push(row);
                }
            }
            if !new.is_empty() {
                self.rows = Some(rows);
                return Ok(Some(new));
            }
        }
        Ok(None)
    }

    fn batch(&mut self, rows: Vec<Value>) -> Batch {
        let saved = self.position.as_ref().zip(self.cursor.as_ref());
        let ack = saved.map_or_else(|| Ack::new(drop), |(position, cursor)| position.ack(cursor.save()));
        let (first, has_cursor, seed) = (self.sent, self.cursor.is_some(), self.seed);
        self.sent += rows.len() as u64;
        let origin = Arc::new(Fetched { rows, first, has_cursor, seed, time: Timestamp::now() });
        Batch::new(origin.clone(), origin.rows.iter().cloned(), ack)
    }

    fn broken(&self, cause: impl std::fmt::Display) -> Halt {
        Halt::Broken(format!("{cause} (in step `{}`)", self.step))
    }
}

impl Source for Reading {
    fn pull(&mut self, _demand: &Demand, now: Instant) -> Result<Pull, Halt> {
        let network = self.server.network.handle().map_err(|failure| self.broken(failure))?.clone();
        if let (None, Some(position)) = (self.due, &self.position) {
            let saved = network.block_on(position.load()).map_err(|error| self.broken(error))?;
            self.cursor.as_mut().zip(saved).into_iter().for_each(|(cursor, saved)| cursor.restore(&saved));
        }
        let due = *self.due.get_or_insert(now);
        if due > now {
            return Ok(Pull::Later(due));
        }
        match network.block_on(self.fetch()).map_err(|error| failure(&error)) {
            Ok(Some(rows)) => return Ok(Pull::Batch(self.batch(rows))),
            Ok(None) => {}
            Err(failure) if self.every.is_some() && failure.outlook() != flyball_engine::Outlook::Lasting => {
                self.log.write(Level::Warn, &self.step, &format!("{failure}; the next poll tries again"));
            }
            Err(failure) => return Err(self.broken(failure)),
        }
        Ok(self.every.map_or(Pull::End, |every| Pull::Later(*self.due.insert(Instant::now() + every.0))))
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<(), Halt> {
        let Some(position) = &self.position else { return Ok(()) };
        let network = self.server.network.handle().map_err(|failure| self.broken(failure))?;
        network.block_on(position.save()).map_err(|error| self.broken(error))
    }
}

impl Origin for Fetched {
    fn meta(&self, record: u32) -> Object {
        let mut meta = basic_meta(self.seed, self.first + u64::from(record), self.time);
        if self.has_cursor {
            let hash = xxh3_64_with_seed(self.rows[record as usize].to_string().as_bytes(), self.seed);
            meta.insert("id".into(), format!("{hash:016x}").into());
        }
        meta
    }

    fn place(&self, record: u32) -> String {
        format!("row {}", self.first + u64::from(record) + 1)
    }
}

impl TryFrom<String> for LookbackSetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match (text.parse(), text.parse()) {
            (Ok(Value::Number(amount)), _) if amount.to_f64() >= 0.0 => Ok(Self(Lookback::Amount(amount))),
            (_, Ok(Duration(time))) => Ok(Self(Lookback::Time(time))),
            _ => Err(format!("must be a number or a duration such as `30s`, not `{text}`")),
        }
    }
}
