use std::sync::Arc;

use flyball_json::{Object, Value};

use crate::connection::Connection;
use crate::held::{Held, Level};
use crate::sink::{Sink, WhenFull};
use crate::text::Script;
use crate::write::{Unit, write};
use crate::{Database, Error, Kind, Table, Transaction};

/// Runs statements, either on the pool with each committing by itself, or in turn inside a transaction.
#[derive(Clone)]
pub struct Session {
    database: Database,
    within: Option<(Arc<Held>, Level)>,
    guarded: bool,
}

impl Session {
    pub(crate) fn on_pool(database: Database) -> Self {
        Self { database, within: None, guarded: false }
    }

    pub(crate) fn within(database: Database, held: Arc<Held>, level: Level) -> Self {
        Self { database, within: Some((held, level)), guarded: false }
    }

    /// The same session, but a failed query is undone alone. Without this, the innermost transaction can
    /// then only be rolled back, and gives that query's error until it is.
    pub fn guarded(&self) -> Self {
        Self { guarded: true, ..self.clone() }
    }

    /// Runs the statements of `query` with `args` bound to `$1`, `$2`…, and gives the rows of the last.
    /// `most_bytes` bounds the memory that they take.
    pub async fn query(&self, query: &str, args: Vec<Value>, most_bytes: usize) -> Result<Vec<Value>, Error> {
        let script = Script::new(self.database.dialect(), query, &args)?;
        script.check_args(args.len())?;
        let Some((held, level)) = &self.within else {
            script.check_for_pool()?;
            let mut lease = self.database.lease(script.only_reads()).await?;
            return autocommit(&mut lease, &script, most_bytes).await;
        };
        script.check_for_transaction()?;
        let mut turn = held.turn(*level).await?;
        let unit = if self.guarded { Unit::Savepoint } else { Unit::Bare };
        let result = run_as(unit, turn.connection(), &script, most_bytes).await;
        turn.end(result, self.guarded)
    }

    /// Writes the rows of `messages` in order, each message whole or not at all, and gives the positions of
    /// those that were refused. After an error other than [`Kind::InDoubt`], nothing was written.
    pub async fn write(
        &self,
        table: &Table,
        messages: impl Into<Arc<Vec<Vec<Object>>>>,
    ) -> Result<Vec<(usize, Error)>, Error> {
        let messages = messages.into();
        let Some((held, level)) = &self.within else {
            let mut lease = self.database.lease(false).await?;
            return write(&mut lease, Unit::Transaction, table, messages).await;
        };
        let mut turn = held.turn(*level).await?;
        let result = write(turn.connection(), Unit::Savepoint, table, messages).await;
        turn.end(result, true)
    }

    /// Opens a serializable transaction, or a savepoint if this session is inside one.
    pub async fn begin(&self) -> Result<Transaction, Error> {
        let (held, level) = match &self.within {
            Some((held, outer)) => (held.clone(), held.open_inside(*outer).await?),
            None => {
                let mut lease = self.database.lease(false).await?;
                lease.begin(true).await?;
                (Held::new(lease), Level::OUTERMOST)
            }
        };
        Ok(Transaction::new(self.database.clone(), held, level))
    }
}

async fn autocommit(
    connection: &mut Connection,
    script: &Script,
    most_bytes: usize,
) -> Result<Vec<Value>, Error> {
    let only_reads = script.only_reads();
    if !only_reads && script.wants_transaction() {
        let result = run_as(Unit::Transaction, connection, script, most_bytes).await;
        // MySQL commits before and after each change of schema.
        let commits_early = script.check_for_transaction().is_err();
        return result.map_err(|error| if commits_early { error.while_committing() } else { error });
    }
    let mut sink = Sink::new(most_bytes, if only_reads { WhenFull::Stop } else { WhenFull::Discard });
    let ran = connection.run_script(script, &mut sink).await;
    ran.map_err(|error| if only_reads { error } else { error.while_committing() })?;
    sink.finish()
        .map_err(|error| Error::new(Kind::TooLarge, format!("the statement took effect, but {error}")))
}

async fn run_as(
    unit: Unit,
    connection: &mut Connection,
    script: &Script,
    most_bytes: usize,
) -> Result<Vec<Value>, Error> {
    let mut sink = Sink::new(most_bytes, WhenFull::Discard);
    unit.begin(connection).await?;
    let rows = connection.run_script(script, &mut sink).await.and_then(|()| sink.finish());
    unit.end(connection, rows).await
}
