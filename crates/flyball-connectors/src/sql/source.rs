//! The source behind `read_sql`: it runs a query once, or polls it.
//!
//! It sends no row twice in one run, so without a cursor a query that breaks off is not started again.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_component::meta::basic_meta;
use flyball_component::{BuildContext, Logger};
use flyball_engine::{Ack, Batch, JobError, Origin, Pull, Retryability, Source, SourceProjection};
use flyball_json::{Object, Value};
use flyball_sql::{Cursor, Error, Rows, take_originals};
use jiff::Timestamp;
use tokio::runtime::Handle;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::error::message_error;
use super::position::Position;
use super::server::Server;

pub(super) struct QuerySource {
    server: Arc<Server>,
    query: String,
    poll_interval: Option<Duration>,
    cursor: Option<Cursor>,
    /// Only with a cursor.
    position: Option<Position>,
    /// The query that has given rows and not yet ended.
    open_query: Option<Rows>,
    /// Those of its rows that the cursor has not seen.
    fetched: std::vec::IntoIter<Value>,
    max_rows: usize,
    /// When the query is to be run next. None before the first time.
    next_poll: Option<Instant>,
    rows_sent: u64,
    /// The size of the last batch.
    pulled_rows: usize,
    step: String,
    /// For `$meta.id`.
    seed: u64,
    log: Logger,
}

/// The origin of one batch of rows.
struct RowOrigin {
    first_index: u64,
    /// With a cursor, a row is known by what it holds, because its index differs from run to run.
    hashes: Vec<u64>,
    /// For each row, what `write_sql` needs to copy it exactly.
    originals: Vec<Value>,
    seed: u64,
    time: Timestamp,
}

/// Rows to send, and the originals of each.
#[derive(Default)]
struct NewRows {
    rows: Vec<Value>,
    originals: Vec<Value>,
}

impl QuerySource {
    pub fn new(
        server: Arc<Server>,
        query: String,
        poll_interval: Option<Duration>,
        cursor: Option<Cursor>,
        position: Option<Position>,
        context: &BuildContext<'_>,
    ) -> Self {
        Self {
            server,
            query,
            poll_interval,
            cursor,
            position,
            open_query: None,
            fetched: Default::default(),
            max_rows: usize::MAX,
            next_poll: None,
            rows_sent: 0,
            pulled_rows: 0,
            step: context.step.into(),
            seed: xxh3_64(format!("{}/{}", context.flow.name, context.step).as_bytes()),
            log: context.log(),
        }
    }

    /// The next rows that are new, or none at the end of the query.
    async fn fetch(&mut self) -> Result<Option<NewRows>, Error> {
        let can_restart = self.cursor.is_some() || self.open_query.is_none();
        let mut attempts_made = 0;
        loop {
            attempts_made += 1;
            let error = match self.fetch_once().await {
                Ok(None) if self.cursor.as_ref().is_some_and(Cursor::has_next_page) => {
                    attempts_made = 0;
                    continue;
                }
                Ok(rows) => {
                    self.server.note_answer();
                    return Ok(rows);
                }
                Err(error) => error,
            };
            match self.server.backoff(attempts_made, &error) {
                Some(pause) if can_restart => tokio::time::sleep(pause).await,
                _ => return Err(error),
            }
        }
    }

    async fn fetch_once(&mut self) -> Result<Option<NewRows>, Error> {
        let mut query = match self.open_query.take() {
            Some(query) => query,
            None => self.server.database.read(&self.query, self.cursor.as_ref()).await?,
        };
        loop {
            let new = self.take_new()?;
            if !new.rows.is_empty() {
                self.open_query = Some(query);
                return Ok(Some(new));
            }
            let Some(rows) = query.next().await? else { break };
            self.fetched = rows.into_iter();
        }
        if let Some(cursor) = &mut self.cursor
            && cursor.end_poll()?
            && let Some(position) = &mut self.position
        {
            position.note_change();
        }
        Ok(None)
    }

    fn take_new(&mut self) -> Result<NewRows, Error> {
        let mut new = NewRows::default();
        while new.rows.len() < self.max_rows
            && let Some(mut row) = self.fetched.next()
        {
            let originals = take_originals(&mut row);
            if self.cursor.as_mut().map_or(Ok(true), |cursor| cursor.admit(&row))? {
                new.rows.push(row);
                new.originals.push(originals);
            }
        }
        Ok(new)
    }

    fn batch(&mut self, NewRows { rows, originals }: NewRows) -> Batch {
        self.pulled_rows = rows.len();
        let hash = |row: &Value| xxh3_64_with_seed(row.to_string().as_bytes(), self.seed);
        let hashes = if self.cursor.is_some() { rows.iter().map(hash).collect() } else { Vec::new() };
        let origin = RowOrigin {
            first_index: self.rows_sent,
            hashes,
            originals,
            seed: self.seed,
            time: Timestamp::now(),
        };
        self.rows_sent += rows.len() as u64;
        let ack = self.position.as_ref().map_or_else(|| Ack::new(drop), Position::ack);
        Batch::new(Arc::new(origin), rows.into_iter(), ack)
    }

    fn end_query(&mut self) -> Pull {
        if let Some((position, cursor)) = self.saved_cursor() {
            position.save(cursor);
        }
        let Some(interval) = self.poll_interval else { return Pull::End };
        let next_poll = Instant::now() + interval;
        self.next_poll = Some(next_poll);
        Pull::Later(next_poll)
    }

    /// The cursor and its position in the store, if it has both.
    fn saved_cursor(&mut self) -> Option<(&mut Position, &mut Cursor)> {
        self.position.as_mut().zip(self.cursor.as_mut())
    }

    fn runtime(&self) -> Result<Handle, JobError> {
        self.server.network.handle().cloned().map_err(|error| self.fatal(error))
    }

    fn fatal(&self, cause: impl Display) -> JobError {
        JobError::Fatal(format!("{cause} (in step `{}`)", self.step))
    }
}

impl Source for QuerySource {
    fn pull(&mut self, _projection: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        let runtime = self.runtime()?;
        let is_first_pull = self.next_poll.is_none();
        if is_first_pull && let Some((position, cursor)) = self.saved_cursor() {
            runtime.block_on(position.restore(cursor)).map_err(|error| self.fatal(error))?;
        }
        let next_poll = *self.next_poll.get_or_insert(now);
        if next_poll > now {
            return Ok(Pull::Later(next_poll));
        }
        let is_new_poll = self.poll_interval.is_some() && self.open_query.is_none();
        if let Some(position) = self.position.as_mut().filter(|_| is_new_poll) {
            runtime.block_on(position.store_if_done()).map_err(|error| self.fatal(error))?;
        }
        match runtime.block_on(self.fetch()) {
            Ok(Some(rows)) => return Ok(Pull::Batch(self.batch(rows))),
            Ok(None) => {}
            Err(error) => {
                let error = message_error(&error);
                if self.poll_interval.is_none() || error.retryability() == Retryability::Permanent {
                    return Err(self.fatal(error));
                }
                self.log.warn(format_args!("{error}; the next poll tries again"));
            }
        }
        Ok(self.end_query())
    }

    fn expect_at_most(&mut self, messages: usize) {
        self.max_rows = messages;
    }

    fn admitted(&mut self) {
        let rows = self.pulled_rows;
        if let Some((position, cursor)) = self.saved_cursor() {
            position.admit(rows, cursor);
        }
    }

    fn has_saved_position(&self) -> bool {
        self.position.as_ref().is_none_or(Position::is_saved)
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let runtime = self.runtime()?;
        let Some(position) = &mut self.position else { return Ok(()) };
        runtime.block_on(position.commit()).map_err(|error| self.fatal(error))
    }
}

impl Origin for RowOrigin {
    fn meta(&self, record: u32) -> Object {
        let mut meta = basic_meta(self.seed, self.first_index + u64::from(record), self.time);
        if let Some(hash) = self.hashes.get(record as usize) {
            meta.insert("id".into(), format!("{hash:016x}").into());
        }
        meta
    }

    fn annotation(&self, record: u32) -> Option<&Value> {
        self.originals.get(record as usize)
    }

    fn location(&self, record: u32) -> String {
        format!("row {}", self.first_index + u64::from(record) + 1)
    }
}
