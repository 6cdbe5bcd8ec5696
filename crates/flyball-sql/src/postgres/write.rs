//! Inserting into PostgreSQL, with `COPY` where that does what `INSERT` would.

use std::ops::Range;
use std::pin::pin;

use bytes::Bytes;
use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, SinkExt, TryStreamExt};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};

use super::Driver;
use super::copy::write_line;
use super::encode::Param;
use super::prepare::Signature;
use crate::Error;
use crate::table::{Batch, CopyText, Insert, Row};

/// Small enough that the server is soon at work, while the rest is still being encoded.
const COPY_CHUNK_BYTES: usize = 32 << 10;

/// For lines that have been encoded ahead.
const READY_CHUNK_BYTES: usize = 256 << 10;

/// How many statements are sent ahead of their answers.
const MAX_PIPELINED: usize = 16;

impl Driver {
    pub async fn insert(&mut self, batch: &Batch, rows: Range<usize>) -> Result<(), Error> {
        if let Some(CopyText { columns, lines }) = &batch.copy_text
            && rows.len() == batch.rows.len()
        {
            let chunks = lines.chunks(READY_CHUNK_BYTES).map(|chunk| Ok(lines.slice_ref(chunk)));
            return self.copy(batch, columns, chunks).await;
        }
        let rows = &batch.rows[rows];
        let columns = batch.columns_of(rows);
        // COPY can give a missing field null, but not another default.
        let mut defaulted = columns.iter().filter(|&&column| batch.layout.columns[column].has_default);
        let needs_default = defaulted.any(|&column| rows.iter().any(|&row| !batch.has(row, column)));
        if batch.layout.can_copy && batch.keys.is_empty() && !columns.is_empty() && !needs_default {
            return self.copy(batch, &columns, encoded(batch, rows, &columns)).await;
        }
        let mut in_flight = FuturesOrdered::new();
        for insert in Insert::all(batch, rows) {
            let mut execution = Box::pin(self.execute(batch, insert));
            // The first poll sends it, which keeps the statements in order.
            let early = execution.as_mut().now_or_never();
            in_flight.push_back(async { if let Some(result) = early { result } else { execution.await } });
            if in_flight.len() >= MAX_PIPELINED {
                in_flight.try_next().await?;
            }
            tokio::task::yield_now().await;
        }
        in_flight.try_collect().await
    }

    async fn execute(&self, batch: &Batch, insert: Insert) -> Result<(), Error> {
        let params = insert.cells.iter().map(|&(row, column)| Param::new(&batch.cell(row, column)?));
        let params = params.collect::<Result<Vec<_>, _>>()?;
        let typed: Vec<_> =
            params.iter().map(|param| (param as &(dyn ToSql + Sync), Type::UNKNOWN)).collect();
        self.client.execute_typed(&insert.sql, &typed).await.map(drop).map_err(|error| {
            // One from a trigger has a context.
            let lacks_key = error.as_db_error().is_some_and(|report| {
                *report.code() == SqlState::INVALID_COLUMN_REFERENCE && report.where_().is_none()
            });
            if lacks_key { batch.table.lacks_unique_key() } else { error.into() }
        })
    }

    /// Sends the lines in `chunks`, which have these `columns`.
    async fn copy(
        &mut self,
        batch: &Batch,
        columns: &[usize],
        chunks: impl Iterator<Item = Result<Bytes, Error>>,
    ) -> Result<(), Error> {
        let sql =
            format!("copy {} ({}) from stdin", batch.layout.quoted_name, batch.layout.quoted_list(columns));
        let prepared = self.prepare(&Signature::new(sql, &[]), true).await?;
        // When a COPY is refused at its start, the driver is left expecting one answer too few.
        let sink =
            self.client.copy_in(&prepared.statement).await.map_err(|error| Error::from(error).fatal())?;
        let mut sink = pin!(sink);
        for chunk in chunks {
            sink.send(chunk?).await?;
        }
        Ok(sink.finish().await.map(drop)?)
    }
}

/// The lines of `rows`, each chunk of which is encoded when it is asked for.
fn encoded(batch: &Batch, rows: &[Row], columns: &[usize]) -> impl Iterator<Item = Result<Bytes, Error>> {
    let mut rows = rows.iter().peekable();
    std::iter::from_fn(move || {
        rows.peek()?;
        let mut chunk = Vec::with_capacity(COPY_CHUNK_BYTES + COPY_CHUNK_BYTES / 8);
        while let Some(&row) = rows.next_if(|_| chunk.len() < COPY_CHUNK_BYTES) {
            if let Err(error) = write_line(batch, row, columns, &mut chunk) {
                return Some(Err(error));
            }
        }
        Some(Ok(chunk.into()))
    })
}
