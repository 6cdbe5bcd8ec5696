//! Sessions, which run statements, and the transactions that they open.

mod shared;
mod transaction;

use std::sync::Arc;

use flyball_json::Value;

use crate::connection::Connection;
use crate::pool::Pools;
use crate::sink::{RowSink, WhenFull};
use crate::text::Script;
use crate::write::{Atomicity, Messages, write};
use crate::{Error, Kind, Table};
use shared::{NestingLevel, SharedTransaction};
pub use transaction::Transaction;

/// Runs statements, either on the pool with each committing by itself, or in turn inside a transaction.
#[derive(Clone)]
pub struct Session {
    pools: Arc<Pools>,
    within: Option<(Arc<SharedTransaction>, NestingLevel)>,
    guarded: bool,
}

impl Session {
    pub(crate) fn on_pool(pools: Arc<Pools>) -> Self {
        Self { pools, within: None, guarded: false }
    }

    fn within(pools: Arc<Pools>, shared: Arc<SharedTransaction>, level: NestingLevel) -> Self {
        Self { pools, within: Some((shared, level)), guarded: false }
    }

    /// The same session, but a failed query is undone alone. Without this, the innermost transaction can
    /// then only be rolled back, and gives that query's error until it is.
    pub fn guarded(&self) -> Self {
        Self { guarded: true, ..self.clone() }
    }

    /// Runs the statements of `query` with `args` bound to `$1`, `$2`…, and gives the rows of the last.
    /// `max_bytes` bounds the memory that they take.
    pub async fn query(&self, query: &str, args: Vec<Value>, max_bytes: usize) -> Result<Vec<Value>, Error> {
        let script = Script::new(self.pools.dialect, query, &args)?;
        script.check_args(args.len())?;
        let Some((shared, level)) = &self.within else {
            script.check_for_pool()?;
            let mut connection = self.pools.acquire(script.only_reads()).await?;
            return autocommit(&mut connection, &script, max_bytes).await;
        };
        script.check_for_transaction()?;
        let mut guard = shared.acquire(*level).await?;
        let atomicity = if self.guarded { Atomicity::Savepoint } else { Atomicity::Bare };
        let result = run_as(atomicity, guard.connection(), &script, max_bytes).await;
        guard.end(result, self.guarded)
    }

    /// Writes the rows of `messages` in order, each message whole or not at all, and gives the positions of
    /// those that were refused. After an error other than [`Kind::InDoubt`], nothing was written.
    pub async fn write(
        &self,
        table: &Table,
        messages: impl Into<Messages>,
    ) -> Result<Vec<(usize, Error)>, Error> {
        let messages = messages.into();
        let Some((shared, level)) = &self.within else {
            let mut connection = self.pools.acquire(false).await?;
            return write(&mut connection, Atomicity::Transaction, table, messages).await;
        };
        let mut guard = shared.acquire(*level).await?;
        let result = write(guard.connection(), Atomicity::Savepoint, table, messages).await;
        guard.end(result, true)
    }

    /// Opens a serializable transaction, or a savepoint if this session is inside one.
    pub async fn begin(&self) -> Result<Transaction, Error> {
        let (shared, level) = match &self.within {
            Some((shared, outer)) => (shared.clone(), shared.open_inside(*outer).await?),
            None => {
                let mut connection = self.pools.acquire(false).await?;
                connection.begin(true).await?;
                (SharedTransaction::new(connection), NestingLevel::OUTERMOST)
            }
        };
        Ok(Transaction::new(self.pools.clone(), shared, level))
    }
}

async fn autocommit(
    connection: &mut Connection,
    script: &Script,
    max_bytes: usize,
) -> Result<Vec<Value>, Error> {
    let only_reads = script.only_reads();
    if !only_reads && script.wants_transaction() {
        let result = run_as(Atomicity::Transaction, connection, script, max_bytes).await;
        // MySQL commits before and after each change of schema.
        let commits_early = script.check_for_transaction().is_err();
        return result.map_err(|error| if commits_early { error.while_committing() } else { error });
    }
    let mut sink = RowSink::new(max_bytes, if only_reads { WhenFull::Stop } else { WhenFull::Discard });
    let ran = connection.run_script(script, &mut sink).await;
    ran.map_err(|error| if only_reads { error } else { error.while_committing() })?;
    sink.finish()
        .map_err(|error| Error::new(Kind::TooLarge, format!("the statement took effect, but {error}")))
}

async fn run_as(
    atomicity: Atomicity,
    connection: &mut Connection,
    script: &Script,
    max_bytes: usize,
) -> Result<Vec<Value>, Error> {
    let mut sink = RowSink::new(max_bytes, WhenFull::Discard);
    atomicity.begin(connection).await?;
    let rows = connection.run_script(script, &mut sink).await.and_then(|()| sink.finish());
    atomicity.end(connection, rows).await
}
