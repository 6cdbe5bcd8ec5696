use std::sync::Arc;

use crate::connection::Connector;
use crate::pool::{Lease, Pool};
use crate::text::Dialect;
use crate::{Address, Cursor, Error, PATIENCE, Rows, Session};

/// A database and its connections, which clones share. Nothing is touched until the first call.
#[derive(Clone)]
pub struct Database {
    address: Arc<Address>,
    pool: Arc<Pool>,
    /// SQLite's one writer. Waiting for it takes no thread, and no connection from the readers.
    writer: Option<Arc<Pool>>,
}

impl Database {
    /// The database at `address`.
    pub fn new(address: Address) -> Self {
        let connector = Arc::new(Connector::new(&address));
        let writer = (address.dialect() == Dialect::Sqlite).then(|| Pool::new(connector.clone(), 1));
        let pool = Pool::new(connector, address.pool_size - usize::from(writer.is_some()));
        Self { address: Arc::new(address), pool, writer }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The size of the pool. Each open [`Rows`] of a server has a connection besides these.
    pub fn most_connections(&self) -> usize {
        self.address.pool_size
    }

    /// How many transactions may be open while plain statements still get a connection.
    pub fn most_transactions(&self) -> usize {
        let size = self.most_connections();
        if self.writer.is_some() { 1 } else { (size - size.div_ceil(8)).max(1) }
    }

    /// A session in which each call commits by itself.
    pub fn session(&self) -> Session {
        Session::on_pool(self.clone())
    }

    /// Streams the rows of `query`. With a cursor they are those from its window on, in order of its column.
    pub async fn read(&self, query: &str, cursor: Option<&Cursor>) -> Result<Rows, Error> {
        Rows::start(self, query, cursor).await
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.address.dialect()
    }

    pub(crate) async fn lease(&self, only_reads: bool) -> Result<Lease, Error> {
        match &self.writer {
            Some(writer) if !only_reads => tokio::time::timeout(PATIENCE, writer.lease())
                .await
                .unwrap_or_else(|_| Err(crate::sqlite::busy())),
            _ => self.pool.lease().await,
        }
    }
}
