//! The source behind `read_sql`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flyball_engine::{Ack, Batch, JobError, Origin, Pull, Retryability, Source, SourceProjection};
use flyball_json::{Object, Value};
use flyball_sql::{Cursor, Error, Rows};
use jiff::Timestamp;
use tokio::runtime::Handle;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Position, Server, failure};
use crate::context::Context;
use crate::input::basic_meta;
use crate::{Level, Log};

pub(crate) struct Reading {
    server: Arc<Server>,
    query: String,
    every: Option<Duration>,
    cursor: Option<Cursor>,
    position: Option<Position>,
    /// The query that has given rows and not yet ended.
    rows: Option<Rows>,
    /// When the query is to be run next. None before the first time.
    due: Option<Instant>,
    sent: u64,
    step: String,
    seed: u64,
    log: Arc<dyn Log>,
}

struct Fetched {
    first: u64,
    /// With a cursor, a row is known by what it holds, because its position differs from run to run.
    hashes: Vec<u64>,
    seed: u64,
    time: Timestamp,
}

impl Reading {
    pub fn new(
        server: Arc<Server>,
        query: String,
        every: Option<Duration>,
        cursor: Option<Cursor>,
        position: Option<Position>,
        context: &Context,
    ) -> Self {
        let (step, log) = (context.step.clone(), context.log.clone());
        let seed = xxh3_64(format!("{}/{step}", context.flow).as_bytes());
        Self { server, query, every, cursor, position, rows: None, due: None, sent: 0, step, seed, log }
    }

    /// The next rows that are new, or none at the end of the query.
    async fn fetch(&mut self) -> Result<Option<Vec<Value>>, Error> {
        // Without a cursor, starting again would send rows twice.
        let (can_resume, mut made) = (self.cursor.is_some() || self.rows.is_none(), 0);
        loop {
            made += 1;
            let fetched = self.fetch_once().await;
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
        let ack = self
            .saved()
            .map_or_else(|| Ack::new(drop), |(position, cursor)| position.ack(rows.len(), cursor));
        let (first, seed) = (self.sent, self.seed);
        let hash = |row: &Value| xxh3_64_with_seed(row.to_string().as_bytes(), seed);
        let hashes = if self.cursor.is_some() { rows.iter().map(hash).collect() } else { Vec::new() };
        self.sent += rows.len() as u64;
        Batch::new(Arc::new(Fetched { first, hashes, seed, time: Timestamp::now() }), rows.into_iter(), ack)
    }

    fn saved(&mut self) -> Option<(&mut Position, &mut Cursor)> {
        self.position.as_mut().zip(self.cursor.as_mut())
    }

    fn network(&self) -> Result<Handle, JobError> {
        self.server.network.handle().cloned().map_err(|failure| self.broken(failure))
    }

    fn broken(&self, cause: impl std::fmt::Display) -> JobError {
        JobError::Fatal(format!("{cause} (in step `{}`)", self.step))
    }
}

impl Source for Reading {
    fn pull(&mut self, _demand: &SourceProjection, now: Instant) -> Result<Pull, JobError> {
        let network = self.network()?;
        if let (None, Some((position, cursor))) = (self.due, self.saved()) {
            network.block_on(position.restore(cursor)).map_err(|reason| self.broken(reason))?;
        }
        let due = *self.due.get_or_insert(now);
        if due > now {
            return Ok(Pull::Later(due));
        }
        match network.block_on(self.fetch()).map_err(|error| failure(&error)) {
            Ok(Some(rows)) => return Ok(Pull::Batch(self.batch(rows))),
            Ok(None) => {}
            Err(failure) if self.every.is_some() && failure.retryability() != Retryability::Permanent => {
                self.log.write(Level::Warn, &self.step, &format!("{failure}; the next poll tries again"));
            }
            Err(failure) => return Err(self.broken(failure)),
        }
        self.saved().into_iter().for_each(|(position, cursor)| position.rest(cursor));
        Ok(self.every.map_or(Pull::End, |every| Pull::Later(*self.due.insert(Instant::now() + every))))
    }

    fn is_repeatable(&self) -> bool {
        true
    }

    fn commit(&mut self) -> Result<(), JobError> {
        let network = self.network()?;
        let Some((position, cursor)) = self.saved() else { return Ok(()) };
        network.block_on(position.commit(cursor)).map_err(|reason| self.broken(reason))
    }
}

impl Origin for Fetched {
    fn meta(&self, record: u32) -> Object {
        let mut meta = basic_meta(self.seed, self.first + u64::from(record), self.time);
        if let Some(hash) = self.hashes.get(record as usize) {
            meta.insert("id".into(), format!("{hash:016x}").into());
        }
        meta
    }

    fn place(&self, record: u32) -> String {
        format!("row {}", self.first + u64::from(record) + 1)
    }
}
