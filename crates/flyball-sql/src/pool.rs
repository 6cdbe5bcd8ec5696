//! Pools of connections. A connection in a pool has no statement running and no transaction open.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::connection::{Connection, Connector, State};
use crate::text::Dialect;
use crate::{Address, Error, Kind, LOCK_TIMEOUT, sqlite};

/// A connection that answered this recently is not checked, so a busy pool pays no extra round trip.
const SKIP_PING_WITHIN: Duration = Duration::from_millis(5);

/// The limit for checking, rolling back or cancelling on a server that may have gone silent.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(5);

/// All connections to one database.
pub(crate) struct Pools {
    pub dialect: Dialect,
    general: Arc<Pool>,
    /// SQLite's one writer. Waiting for it takes no thread, and no connection from the readers.
    writer: Option<Arc<Pool>>,
}

impl Pools {
    pub fn new(address: &Address) -> Self {
        let dialect = address.dialect();
        let connector = Arc::new(Connector::new(address));
        let writer = (dialect == Dialect::Sqlite).then(|| Pool::new(connector.clone(), 1));
        let general = Pool::new(connector, address.pool_size - usize::from(writer.is_some()));
        Self { dialect, general, writer }
    }

    pub fn close_idle(&self) {
        self.general.idle.lock().clear();
    }

    pub async fn acquire(&self, only_reads: bool) -> Result<PooledConnection, Error> {
        match &self.writer {
            Some(writer) if !only_reads => {
                timeout(LOCK_TIMEOUT, writer.acquire()).await.map_err(|_| sqlite::busy())?
            }
            _ => self.general.acquire().await,
        }
    }
}

struct Pool {
    size: usize,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
    connector: Arc<Connector>,
}

impl Pool {
    fn new(connector: Arc<Connector>, size: usize) -> Arc<Self> {
        Arc::new(Self { size, permits: Arc::new(Semaphore::new(size)), idle: Mutex::default(), connector })
    }

    async fn acquire(self: &Arc<Self>) -> Result<PooledConnection, Error> {
        let permit = self.permits.clone().acquire_owned().await;
        let permit = permit.map_err(|_| Error::new(Kind::Disconnected, "the pool is closed"))?;
        let connection = match self.take_idle().await {
            Some(connection) => connection,
            None => self.connector.connect().await?,
        };
        Ok(PooledConnection {
            connection: Some(connection),
            permit: Some(permit),
            pool: self.clone(),
            runtime: Handle::current(),
        })
    }

    async fn take_idle(&self) -> Option<Connection> {
        loop {
            let (mut connection, since) = self.idle.lock().pop()?;
            if since.elapsed() < SKIP_PING_WITHIN {
                return Some(connection);
            }
            match timeout(MAINTENANCE_TIMEOUT, connection.ping()).await {
                Ok(Ok(())) => return Some(connection),
                Ok(Err(_)) => {}
                // The others have been idle for longer, and each would take as long to give up on.
                Err(_) => self.idle.lock().clear(),
            }
        }
    }

    fn keep(&self, connection: Connection) {
        let mut idle = self.idle.lock();
        if idle.len() < self.size {
            idle.push((connection, Instant::now()));
        }
    }

    async fn recover(&self, mut connection: Connection) {
        let _ = timeout(MAINTENANCE_TIMEOUT, connection.rollback()).await;
        match connection.state {
            State::Ready => self.keep(connection),
            _ => drop(timeout(MAINTENANCE_TIMEOUT, connection.close()).await),
        }
    }
}

/// A connection taken from the pool. It goes back only with no statement running and no transaction open.
pub(crate) struct PooledConnection {
    connection: Option<Connection>,
    permit: Option<OwnedSemaphorePermit>,
    pool: Arc<Pool>,
    /// It may be dropped on any thread.
    runtime: Handle,
}

impl PooledConnection {
    /// Stops counting against the size of the pool.
    pub fn release_permit(&mut self) {
        self.permit = None;
    }
}

impl Drop for PooledConnection {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        connection.in_transaction |= connection.reports_transaction() == Some(true);
        if connection.state == State::Ready && !connection.in_transaction {
            return self.pool.keep(connection);
        }
        let pool = self.pool.clone();
        let permit = self.permit.take();
        self.runtime.spawn(async move {
            pool.recover(connection).await;
            drop(permit);
        });
    }
}

impl Deref for PooledConnection {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("the connection stays until it goes back to the pool")
    }
}

impl DerefMut for PooledConnection {
    fn deref_mut(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("the connection stays until it goes back to the pool")
    }
}
