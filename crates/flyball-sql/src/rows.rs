//! Streaming the rows of a query, in bounded memory.

use flyball_json::Value;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::pool::{PooledConnection, Pools};
use crate::sink::{Chunks, RowSink};
use crate::text::{Dialect, Script};
use crate::{Cursor, Error, Kind};

/// The rows of a query, fetched a little ahead of the reader. Dropping this cancels the query.
pub struct Rows {
    first: Option<Vec<Value>>,
    /// An empty chunk is the end.
    chunks: mpsc::Receiver<Result<Vec<Value>, Error>>,
    ended: Option<Result<(), Error>>,
    fetcher: JoinHandle<()>,
}

impl Rows {
    pub(crate) async fn start(pools: &Pools, query: &str, cursor: Option<&Cursor>) -> Result<Self, Error> {
        let mut script = Script::new(pools.dialect, query, &[])?;
        script.check_for_pool()?;
        let mut connection = pools.acquire(script.only_reads()).await?;
        match cursor {
            Some(cursor) => script = cursor.poll(script, &mut connection).await?,
            None => script.check_args(0)?,
        }
        let (sender, chunks) = mpsc::channel(1);
        let fetcher = tokio::spawn(async move {
            let end = fetch(connection, &script, &sender).await;
            let end = end.map_err(|error| if script.only_reads() { error } else { error.while_committing() });
            let _ = sender.send(end.map(|()| Vec::new())).await;
        });
        let mut rows = Self { first: None, chunks, ended: None, fetcher };
        rows.first = rows.next().await?;
        Ok(rows)
    }

    /// The next rows: at least one, and at most about 1,000 or 1 MiB. Dropping the future loses none.
    ///
    /// Each must go through [`crate::take_originals`], unless it is only written to a table.
    pub async fn next(&mut self) -> Result<Option<Vec<Value>>, Error> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        let ended = match self.ended.take() {
            Some(ended) => ended,
            None => match self.chunks.recv().await.unwrap_or_else(|| Err(interrupted())) {
                Ok(chunk) if !chunk.is_empty() => return Ok(Some(chunk)),
                end => end.map(drop),
            },
        };
        self.ended = Some(ended.clone());
        ended.map(|()| None)
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.fetcher.abort();
    }
}

async fn fetch(mut connection: PooledConnection, script: &Script, sender: &Chunks) -> Result<(), Error> {
    if connection.dialect == Dialect::Sqlite {
        return fetch_through_spool(connection, script, sender).await;
    }
    // The reader may be waiting for a write that needs a permit of the pool.
    connection.release_permit();
    let mut sink = RowSink::sending(sender.clone());
    connection.run_script(script, &mut sink).await?;
    drop(connection);
    send(sender, sink.take()).await
}

/// A SQLite statement that is paused keeps writers out, so it runs to its end first.
async fn fetch_through_spool(
    mut connection: PooledConnection,
    script: &Script,
    sender: &Chunks,
) -> Result<(), Error> {
    let mut sink = RowSink::spooling();
    connection.run_script(script, &mut sink).await?;
    drop(connection);
    let mut spooled = spawn_blocking(|| sink.into_spooled()).await.map_err(|_| interrupted())??;
    loop {
        let chunk;
        (chunk, spooled) = spawn_blocking(|| (spooled.next(), spooled)).await.map_err(|_| interrupted())?;
        let Some(chunk) = chunk else { return Ok(()) };
        send(sender, chunk?).await?;
    }
}

async fn send(sender: &Chunks, chunk: Vec<Value>) -> Result<(), Error> {
    if chunk.is_empty() { Ok(()) } else { sender.send(Ok(chunk)).await.map_err(|_| interrupted()) }
}

fn interrupted() -> Error {
    Error::new(Kind::Disconnected, "reading stopped before the last row")
}
