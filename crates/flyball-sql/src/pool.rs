use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::connection::{Connection, Connector, State};
use crate::{Error, Kind};

/// A connection that answered this recently is not checked, so a busy pool pays no extra round trip.
const JUST_USED: Duration = Duration::from_millis(5);

/// The limit for checking, rolling back or cancelling on a server that may have gone silent.
const HOUSEKEEPING: Duration = Duration::from_secs(5);

pub(crate) struct Pool {
    size: usize,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<(Connection, Instant)>>,
    connector: Arc<Connector>,
}

impl Pool {
    pub fn new(connector: Arc<Connector>, size: usize) -> Arc<Self> {
        Arc::new(Self { size, places: Arc::new(Semaphore::new(size)), idle: Mutex::default(), connector })
    }

    pub async fn lease(self: &Arc<Self>) -> Result<Lease, Error> {
        let place = self.places.clone().acquire_owned().await;
        let place = place.map_err(|_| Error::new(Kind::Disconnected, "the pool is closed"))?;
        let connection = match self.living_idle().await {
            Some(connection) => connection,
            None => self.connector.connect().await?,
        };
        Ok(Lease {
            connection: Some(connection),
            place: Some(place),
            pool: self.clone(),
            runtime: Handle::current(),
        })
    }

    async fn living_idle(&self) -> Option<Connection> {
        loop {
            let (mut connection, since) = self.idle.lock().pop()?;
            if since.elapsed() < JUST_USED {
                return Some(connection);
            }
            match timeout(HOUSEKEEPING, connection.ping()).await {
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
        let _ = timeout(HOUSEKEEPING, connection.rollback()).await;
        match connection.state {
            State::Ready => self.keep(connection),
            _ => drop(timeout(HOUSEKEEPING, connection.close()).await),
        }
    }
}

/// A connection on loan. It goes back only with no statement running and no transaction open.
pub(crate) struct Lease {
    connection: Option<Connection>,
    place: Option<OwnedSemaphorePermit>,
    pool: Arc<Pool>,
    /// A lease may be dropped on any thread.
    runtime: Handle,
}

impl Lease {
    /// Stops counting against the size of the pool.
    pub fn give_up_place(&mut self) {
        self.place = None;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        connection.in_transaction |= connection.reports_transaction() == Some(true);
        if connection.state == State::Ready && !connection.in_transaction {
            return self.pool.keep(connection);
        }
        let (pool, place) = (self.pool.clone(), self.place.take());
        self.runtime.spawn(async move {
            pool.recover(connection).await;
            drop(place);
        });
    }
}

impl Deref for Lease {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("the connection stays until the lease is dropped")
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("the connection stays until the lease is dropped")
    }
}
