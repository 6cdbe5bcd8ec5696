use flyball_json::Value;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::pool::Lease;
use crate::sink::{Chunks, Sink};
use crate::text::{Dialect, Script};
use crate::{Cursor, Database, Error, Kind};

/// The rows of a query, fetched a little ahead of the reader. Dropping this cancels the query.
pub struct Rows {
    first: Option<Vec<Value>>,
    /// An empty chunk is the end.
    chunks: mpsc::Receiver<Result<Vec<Value>, Error>>,
    ended: Option<Result<(), Error>>,
    fetcher: JoinHandle<()>,
}

impl Rows {
    pub(crate) async fn start(
        database: &Database,
        query: &str,
        cursor: Option<&Cursor>,
    ) -> Result<Self, Error> {
        let mut script = Script::new(database.dialect(), query, &[])?;
        script.check_for_pool()?;
        let mut lease = database.lease(script.only_reads()).await?;
        match cursor {
            Some(cursor) => script = cursor.poll(script, &mut lease).await?,
            None => script.check_args(0)?,
        }
        let (sender, chunks) = mpsc::channel(1);
        let fetcher = tokio::spawn(async move {
            let end = fetch(lease, &script, &sender).await;
            let end = end.map_err(|error| if script.only_reads() { error } else { error.while_committing() });
            let _ = sender.send(end.map(|()| Vec::new())).await;
        });
        let mut rows = Self { first: None, chunks, ended: None, fetcher };
        rows.first = rows.next().await?;
        Ok(rows)
    }

    /// The next rows: at least one, and at most about 1,000 or 1 MiB. Dropping the future loses none.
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
        self.ended.insert(ended).clone().map(|()| None)
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        self.fetcher.abort();
    }
}

async fn fetch(mut lease: Lease, script: &Script, sender: &Chunks) -> Result<(), Error> {
    if lease.dialect == Dialect::Sqlite {
        return fetch_through_spool(lease, script, sender).await;
    }
    // The reader may be waiting for a write that needs a place in the pool.
    lease.give_up_place();
    let mut sink = Sink::sending(sender.clone());
    lease.run_script(script, &mut sink).await?;
    drop(lease);
    send(sender, sink.take()).await
}

/// A SQLite statement that is paused keeps writers out, so it runs to its end first.
async fn fetch_through_spool(mut lease: Lease, script: &Script, sender: &Chunks) -> Result<(), Error> {
    let mut sink = Sink::spooling();
    lease.run_script(script, &mut sink).await?;
    drop(lease);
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
