//! Writing batches of rows, and finding the messages in them that a database refuses.

mod atomicity;
mod messages;
mod spans;

use std::sync::Arc;

pub(crate) use atomicity::Atomicity;
pub use messages::Messages;
use messages::plan_batch;
use spans::{Span, Spans};

use crate::connection::Connection;
use crate::table::{Batch, Layout, Table};
use crate::text::Dialect;
use crate::{Error, Kind};

type Refused = Vec<(usize, Error)>;

pub(crate) async fn write(
    connection: &mut Connection,
    atomicity: Atomicity,
    table: &Table,
    messages: Messages,
) -> Result<Refused, Error> {
    let result = write_batch(connection, atomicity, table, messages).await;
    // The table may have changed.
    if !result.as_ref().is_ok_and(Vec::is_empty) {
        table.forget_layout();
    }
    result
}

async fn write_batch(
    connection: &mut Connection,
    atomicity: Atomicity,
    table: &Table,
    messages: Messages,
) -> Result<Refused, Error> {
    atomicity.begin(connection).await?;
    let batch = match plan(connection, table, messages).await {
        Ok(batch) => batch,
        Err(error) => return atomicity.end(connection, Err(error)).await,
    };
    let mut refused = batch.refused.clone();
    refused.extend(insert(connection, atomicity, &batch).await?);
    refused.sort_by_key(|(position, _)| *position);
    if is_about_the_table(&refused, &batch) {
        return Err(refused.swap_remove(0).1);
    }
    Ok(refused)
}

/// Ends the work that `atomicity` has begun, and gives the messages that the database has refused.
async fn insert(
    connection: &mut Connection,
    atomicity: Atomicity,
    batch: &Arc<Batch>,
) -> Result<Refused, Error> {
    let owns_transaction = atomicity == Atomicity::Transaction;
    if batch.layout.can_roll_back {
        let written = connection.insert(batch, 0..batch.rows.len()).await;
        match atomicity.end(connection, written).await {
            // A conflict that a trigger has raised is left to the caller's retry, unless other messages would share it.
            Err(error)
                if error.kind() == Kind::Conflict && (!owns_transaction || batch.accepted.len() == 1) =>
            {
                return Err(error);
            }
            Err(error) if error.is_caused_by_rows() => atomicity.begin(connection).await?,
            ended => return ended.map(|()| Refused::new()),
        }
    } else if owns_transaction {
        // With GTIDs, MySQL lets a transaction write to such a table only once.
        atomicity.end(connection, Ok(())).await?;
        return write_with_transactions(connection, batch).await;
    }
    let written = write_with_savepoints(connection, atomicity, batch).await;
    match atomicity.end(connection, written).await {
        Err(error) if error.is_caused_by_rows() && owns_transaction => {
            write_with_transactions(connection, batch).await
        }
        ended => ended,
    }
}

/// Whether every message was refused for the same missing thing or permission.
fn is_about_the_table(refused: &Refused, batch: &Batch) -> bool {
    let Some((_, first)) = refused.first() else { return false };
    matches!(first.kind(), Kind::Missing | Kind::Denied)
        && batch.refused.is_empty()
        && refused.len() == batch.accepted.len()
        && refused.iter().all(|(_, error)| error == first)
}

async fn plan(connection: &mut Connection, table: &Table, messages: Messages) -> Result<Arc<Batch>, Error> {
    let plan_for = |layout: Arc<Layout>| match messages.checked_against(&layout) {
        Some(batch) => Ok(batch),
        None => plan_batch(table, layout, messages.rows.clone()).map(Arc::new),
    };
    let mut cached_plan = None;
    if let Some(layout) = table.cached_layout() {
        let batch = plan_for(layout)?;
        if batch.refused.is_empty() {
            return Ok(batch);
        }
        cached_plan = Some(batch);
    }
    // Nothing is refused on the word of a cached layout, because a column may have been added since.
    let layout = table.cache_layout(connection.layout(table).await?);
    match cached_plan {
        Some(batch) if batch.layout == layout => Ok(batch),
        _ => plan_for(layout),
    }
}

/// Leaves out the messages that are refused, within the transaction that is open.
async fn write_with_savepoints(
    connection: &mut Connection,
    atomicity: Atomicity,
    batch: &Arc<Batch>,
) -> Result<Refused, Error> {
    if atomicity == Atomicity::Transaction && connection.dialect == Dialect::Postgres {
        connection.control("set constraints all immediate").await?;
    }
    connection.control("savepoint flyball_span").await?;
    let mut spans = Spans::new(batch);
    while let Some(span) = spans.next() {
        match insert_span(connection, batch, span).await {
            Ok(()) => {
                connection.control("release savepoint flyball_span; savepoint flyball_span").await?;
                spans.pass();
            }
            Err(error) if error.is_caused_by_rows() && !connection.has_rolled_back() => {
                atomicity::undo(connection, "rollback to savepoint flyball_span", &error).await?;
                spans.fail(error);
            }
            Err(error) => return Err(error),
        }
    }
    connection.control("release savepoint flyball_span").await?;
    Ok(spans.refused)
}

/// For refusals that savepoints cannot contain: those that end the transaction, or come only with its commit.
async fn write_with_transactions(connection: &mut Connection, batch: &Arc<Batch>) -> Result<Refused, Error> {
    let mut spans = Spans::new(batch);
    let mut has_committed = false;
    while let Some(span) = spans.next() {
        let mut written = Atomicity::Transaction.begin(connection).await;
        if written.is_ok() {
            let inserted = insert_span(connection, batch, span).await;
            written = Atomicity::Transaction.end(connection, inserted).await;
        }
        match written {
            Ok(()) => {
                has_committed = true;
                spans.pass();
            }
            Err(error) if error.is_caused_by_rows() => spans.fail(error),
            // An error for the whole batch would have the committed messages written again.
            Err(error) if has_committed => spans.refuse_rest(&error),
            Err(error) => return Err(error),
        }
    }
    Ok(spans.refused)
}

/// PostgreSQL refuses a statement that updates a row twice, and only it knows which spellings are one key.
async fn insert_span(connection: &mut Connection, batch: &Arc<Batch>, span: &Span) -> Result<(), Error> {
    let rows = span[0].1.start..span[span.len() - 1].1.end;
    if span.len() > 1 || batch.keys.is_empty() || connection.dialect != Dialect::Postgres {
        return connection.insert(batch, rows).await;
    }
    for row in rows {
        connection.insert(batch, row..row + 1).await?;
    }
    Ok(())
}
