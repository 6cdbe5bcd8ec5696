//! Writing batches of rows, and finding the messages in them that a database refuses.

mod atomicity;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use atomicity::Atomicity;
use flyball_json::Object;

use crate::connection::Connection;
use crate::table::{Batch, Table};
use crate::text::Dialect;
use crate::{Error, Kind};

type Refused = Vec<(usize, Error)>;

pub(crate) async fn write(
    connection: &mut Connection,
    atomicity: Atomicity,
    table: &Table,
    messages: Arc<Vec<Vec<Object>>>,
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
    messages: Arc<Vec<Vec<Object>>>,
) -> Result<Refused, Error> {
    atomicity.begin(connection).await?;
    let batch = match plan(connection, table, messages).await {
        Ok(batch) => Arc::new(batch),
        Err(error) => return atomicity.end(connection, Err(error)).await,
    };
    let mut refused = batch.refused.clone();
    if batch.layout.can_roll_back {
        let written = connection.insert(&batch, 0..batch.rows.len()).await;
        match atomicity.end(connection, written).await {
            Err(error) if is_caused_by_rows(&error) => atomicity.begin(connection).await?,
            ended => return ended.map(|()| refused),
        }
    }
    let written = write_in_spans(connection, atomicity, &batch, &mut refused).await;
    refused.sort_by_key(|(position, _)| *position);
    atomicity.end(connection, written).await.map(|()| refused)
}

async fn plan(
    connection: &mut Connection,
    table: &Table,
    messages: Arc<Vec<Vec<Object>>>,
) -> Result<Batch, Error> {
    let mut cached_plan = None;
    if let Some(layout) = table.cached_layout() {
        let batch = Batch::plan(table, layout, messages.clone())?;
        if batch.refused.is_empty() {
            return Ok(batch);
        }
        cached_plan = Some(batch);
    }
    // Nothing is refused on the word of a cached layout, because a column may have been added since.
    let layout = table.cache_layout(connection.layout(table).await?);
    match cached_plan {
        Some(batch) if batch.layout == layout => Ok(batch),
        _ => Batch::plan(table, layout, messages),
    }
}

fn is_caused_by_rows(error: &Error) -> bool {
    error.kind() == Kind::Data && !error.is_fatal()
}

/// Writes spans of messages that halve after a failure and double after two successes. A lone bad message
/// costs a logarithmic number of tries, and a run of bad ones one try each.
async fn write_in_spans(
    connection: &mut Connection,
    atomicity: Atomicity,
    batch: &Arc<Batch>,
    refused: &mut Refused,
) -> Result<(), Error> {
    if atomicity == Atomicity::Transaction && connection.dialect == Dialect::Postgres {
        connection.control("set constraints all immediate").await?;
    }
    connection.control("savepoint flyball_span").await?;
    let max_length = if batch.layout.can_roll_back { batch.accepted.len().div_ceil(2) } else { 1 };
    let mut rest = &batch.accepted[..];
    let mut length = max_length;
    let mut last_passed = false;
    while let Some((position, first)) = rest.first() {
        let (span, after) = rest.split_at(length.clamp(1, rest.len()));
        let rows = first.start..span[span.len() - 1].1.end;
        let inserted = if span.len() == 1 {
            insert_message(connection, batch, rows).await
        } else {
            connection.insert(batch, rows).await
        };
        match inserted {
            Ok(()) => {
                connection.control("release savepoint flyball_span; savepoint flyball_span").await?;
                length = if last_passed { max_length.min(span.len() * 2) } else { span.len().div_ceil(2) };
                rest = after;
                last_passed = true;
            }
            Err(error) if is_caused_by_rows(&error) => {
                atomicity::undo(connection, "rollback to savepoint flyball_span", &error).await?;
                if span.len() == 1 {
                    refused.push((*position, error));
                    rest = after;
                }
                length = span.len() / 2;
                last_passed = false;
            }
            Err(error) => return Err(error),
        }
    }
    connection.control("release savepoint flyball_span").await
}

/// PostgreSQL refuses a statement that updates a row twice, and only it knows which spellings are one key.
async fn insert_message(
    connection: &mut Connection,
    batch: &Arc<Batch>,
    rows: Range<usize>,
) -> Result<(), Error> {
    if batch.keys.is_empty() || connection.dialect != Dialect::Postgres {
        return connection.insert(batch, rows).await;
    }
    for row in rows {
        connection.insert(batch, row..row + 1).await?;
    }
    Ok(())
}
