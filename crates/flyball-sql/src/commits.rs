//! Writing numbered messages exactly once.
//!
//! The table `flyball_commits` has a row for each writer, with the numbers of the messages that it has written. Each
//! transaction locks that row, leaves out those messages, and adds its own. So any write can be made again.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flyball_json::Value;
use rangemap::RangeSet;

use crate::connection::Connection;
use crate::sink::{RowSink, WhenFull};
use crate::text::{Dialect, Script};
use crate::write::{Atomicity, Messages, write};
use crate::{Database, Error, Kind, Table};

/// Says which writer a process is, and which of that writer's runs.
pub struct WriterIdentity {
    /// The same in all runs.
    pub writer: String,
    /// Another whenever the numbers start again.
    pub log: String,
    /// Higher than in all earlier runs.
    pub generation: u64,
    /// Tells apart two processes that take themselves for the same run.
    pub process: String,
    /// No earlier run that can have written has had this generation or a higher one.
    pub first_new_generation: u64,
    /// No earlier run can have written this number or a higher one.
    pub first_new: u64,
}

/// Writes one writer's messages to one database.
pub struct Committer {
    database: Database,
    identity: WriterIdentity,
    has_table: AtomicBool,
}

/// Why nothing can be written exactly once.
#[derive(Clone, Debug)]
pub struct Unusable(pub String);

type Refused = Vec<(usize, Error)>;

enum Failure {
    Sql(Error),
    Unusable(String),
}

impl Committer {
    /// Nothing is touched until the first write.
    pub fn new(database: Database, identity: WriterIdentity) -> Self {
        Self { database, identity, has_table: false.into() }
    }

    /// Like [`Session::write`](crate::Session::write), for `messages` with these `numbers`. One that has been written
    /// before counts as written. None below `finished` is given again. It is safe to call again after any error.
    pub async fn write(
        &self,
        table: &Table,
        messages: &Messages,
        numbers: &[u64],
        finished: u64,
    ) -> Result<Result<Refused, Unusable>, Error> {
        let mut refused = Refused::new();
        let mut parts = Vec::new();
        parts.push(0..numbers.len());
        while let Some(part) = parts.pop() {
            match self.write_part(table, messages, numbers, part.clone(), finished).await {
                Ok(of_part) => refused.extend(of_part),
                Err(Failure::Unusable(reason)) => return Ok(Err(Unusable(reason))),
                // Some refusals end the transaction, or come only with its commit.
                Err(Failure::Sql(error)) if error.kind() == Kind::Data || error.is_caused_by_rows() => {
                    let middle = part.start.midpoint(part.end);
                    if part.len() > 1 {
                        parts.extend([middle..part.end, part.start..middle]);
                    } else {
                        refused.push((part.start, error.into_refusal()));
                    }
                }
                Err(Failure::Sql(error)) if error.kind() == Kind::InDoubt => {
                    return Err(Error::new(Kind::Disconnected, "the connection was lost during a commit"));
                }
                Err(Failure::Sql(error)) => return Err(error),
            }
        }
        Ok(Ok(refused))
    }

    /// The numbers that have been written, for when a write has failed as a whole.
    pub async fn written(&self) -> Result<Result<RangeSet<u64>, Unusable>, Error> {
        let mut connection = self.database.pools.acquire(false).await?;
        let written = match self.begin(&mut connection).await {
            Ok(written) => Ok(Ok(written)),
            Err(Failure::Unusable(reason)) => Ok(Err(Unusable(reason))),
            Err(Failure::Sql(error)) => Err(error),
        };
        connection.rollback().await;
        written
    }

    /// Opens a transaction, and gives the numbers that have been written.
    async fn begin(&self, connection: &mut Connection) -> Result<RangeSet<u64>, Failure> {
        self.ensure_table(connection).await?;
        connection.begin(false).await?;
        self.lock_row(connection).await
    }

    /// One transaction.
    async fn write_part(
        &self,
        table: &Table,
        messages: &Messages,
        numbers: &[u64],
        part: Range<usize>,
        finished: u64,
    ) -> Result<Refused, Failure> {
        let mut connection = self.database.pools.acquire(false).await?;
        let connection = &mut *connection;
        let outcome = async {
            let mut written = self.begin(connection).await?;
            check_can_roll_back(connection, table).await?;
            let new = Vec::from_iter(part.filter(|&position| !written.contains(&numbers[position])));
            if new.is_empty() {
                return Ok(Refused::new());
            }
            let refused = write(connection, Atomicity::Savepoint, table, messages.select(&new)).await?;
            let mut refused_indexes = refused.iter().map(|(index, _)| *index).peekable();
            let accepted = (0..new.len()).filter(|index| refused_indexes.next_if_eq(index).is_none());
            add_all(&mut written, accepted.map(|index| numbers[new[index]]));
            // That closes the gaps of refused messages, which keeps the row short.
            written.extend((finished > 0).then_some(0..finished));
            self.update_row(connection, &written).await?;
            connection.commit().await?;
            Ok(refused.into_iter().map(|(index, error)| (new[index], error)).collect())
        };
        let outcome = outcome.await;
        connection.rollback().await;
        outcome
    }

    async fn ensure_table(&self, connection: &mut Connection) -> Result<(), Failure> {
        if self.has_table.load(Relaxed) {
            return Ok(());
        }
        // Looking first spares a user who may not create tables. Another process may create it at the same time.
        let probe = "select writer from flyball_commits where 1 = 0";
        if let Err(error) = query(connection, probe, Vec::new()).await {
            if !matches!(error.kind(), Kind::Missing | Kind::Denied) {
                return Err(error.into());
            }
            if let Err(error) = connection.control(&create_table(connection.dialect)).await
                && (error.is_fatal() || query(connection, probe, Vec::new()).await.is_err())
            {
                return Err(table_failure(error, connection.dialect));
            }
        }
        self.has_table.store(true, Relaxed);
        Ok(())
    }

    /// Gives the numbers that have been written, if this process is still the writer.
    async fn lock_row(&self, connection: &mut Connection) -> Result<RangeSet<u64>, Failure> {
        let WriterIdentity { writer, log, first_new_generation, process, first_new, .. } = &self.identity;
        let row =
            self.select_row(connection).await.map_err(|error| table_failure(error, connection.dialect))?;
        let text = |column: &str| row.field(column).map(Value::to_text).unwrap_or_default();
        let unusable = |cause: &str| {
            let advice = format!(
                "if that is as it should be, run `delete from flyball_commits where writer = '{writer}'`, after which some rows may come twice"
            );
            Failure::Unusable(format!("{cause}; {advice}"))
        };
        let is_own = text("process") == *process;
        if !is_own && text("generation").parse().is_ok_and(|other: u64| other >= *first_new_generation) {
            return Err(unusable(
                "a later run of this flow has taken over, or `--state` was restored from before one, so this one commits nothing more",
            ));
        }
        if text("log") != *log {
            return Ok(RangeSet::new());
        }
        let written =
            parse_ranges(&text("written")).ok_or_else(|| unusable("`flyball_commits` has been changed"))?;
        if !is_own && written.last().is_some_and(|last| last.end > *first_new) {
            return Err(unusable(
                "the database has rows that `--state` knows nothing of, as after a restore of the state",
            ));
        }
        Ok(written)
    }

    async fn select_row(&self, connection: &mut Connection) -> Result<Value, Error> {
        let (lock, on_conflict) = match connection.dialect {
            Dialect::Sqlite => ("", "on conflict do nothing"),
            Dialect::Postgres => ("for update", "on conflict do nothing"),
            Dialect::Mysql => ("for update", "on duplicate key update writer = writer"),
        };
        let select =
            format!("select log, generation, process, written from flyball_commits where writer = $1 {lock}");
        let writer = || vec![Value::from(self.identity.writer.as_str())];
        if let Some(row) = query(connection, &select, writer()).await?.pop() {
            return Ok(row);
        }
        let insert = format!(
            "insert into flyball_commits (writer, log, generation, process, written) values ($1, '', 0, '', '') {on_conflict}"
        );
        query(connection, &insert, writer()).await?;
        Ok(query(connection, &select, writer()).await?.pop().unwrap_or_default())
    }

    async fn update_row(&self, connection: &mut Connection, written: &RangeSet<u64>) -> Result<(), Failure> {
        let WriterIdentity { writer, log, generation, process, .. } = &self.identity;
        let ranges = Vec::from_iter(written.iter().map(|range| format!("{}-{}", range.start, range.end - 1)));
        let sql = "update flyball_commits set log = $1, generation = $2, process = $3, written = $4 where writer = $5";
        let args = vec![
            log.as_str().into(),
            (*generation).into(),
            process.as_str().into(),
            ranges.join(" ").into(),
            writer.as_str().into(),
        ];
        query(connection, sql, args).await.map(drop).map_err(|error| table_failure(error, connection.dialect))
    }
}

/// These columns are a stored format. `written` has ranges such as `0-41 43-99`.
fn create_table(dialect: Dialect) -> String {
    let (text, options) =
        if dialect == Dialect::Mysql { ("longtext", " engine = InnoDB") } else { ("text", "") };
    format!(
        "create table if not exists flyball_commits (writer varchar(32) primary key, log varchar(32) not null, \
         generation bigint not null, process varchar(32) not null, written {text} not null){options}"
    )
}

/// An error of that table says nothing of the messages, so it must not fail them.
fn table_failure(error: Error, dialect: Dialect) -> Failure {
    if error.may_be_read_only()
        || !matches!(error.kind(), Kind::Denied | Kind::Missing | Kind::Data | Kind::Query)
    {
        return error.into();
    }
    Failure::Unusable(format!(
        "`exactly_once` cannot use the table `flyball_commits` ({error}); run `{}`, and let this user select, insert and update",
        create_table(dialect)
    ))
}

async fn check_can_roll_back(connection: &mut Connection, table: &Table) -> Result<(), Failure> {
    let layout = match table.cached_layout() {
        Some(layout) => layout,
        None => table.cache_layout(connection.layout(table).await?),
    };
    if layout.can_roll_back {
        return Ok(());
    }
    Err(Failure::Unusable(format!(
        "`exactly_once` needs transactions, which {} lacks; use InnoDB",
        layout.quoted_name
    )))
}

async fn query(connection: &mut Connection, sql: &str, args: Vec<Value>) -> Result<Vec<Value>, Error> {
    let script = Script::new(connection.dialect, sql, &args)?;
    let mut sink = RowSink::new(usize::MAX, WhenFull::Discard);
    connection.run_script(&script, &mut sink).await?;
    sink.finish()
}

fn parse_ranges(text: &str) -> Option<RangeSet<u64>> {
    let parse = |word: &str| {
        let (first, last) = word.split_once('-')?;
        Some(first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?).filter(|range| !range.is_empty())
    };
    text.split_whitespace().map(parse).collect()
}

/// Adds each run of consecutive `numbers` at once.
fn add_all(set: &mut RangeSet<u64>, numbers: impl Iterator<Item = u64>) {
    let numbers = Vec::from_iter(numbers);
    set.extend(numbers.chunk_by(|left, right| left + 1 == *right).map(|run| run[0]..run[run.len() - 1] + 1));
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Sql(error)
    }
}
