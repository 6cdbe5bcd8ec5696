//! The entry point: a database, with its pools of connections.

use std::sync::Arc;

use crate::pool::Pools;
use crate::text::Dialect;
use crate::{Address, Cursor, Error, Rows, Session};

/// A database and its connections, which clones share. Nothing is touched until the first call.
#[derive(Clone)]
pub struct Database {
    address: Arc<Address>,
    pub(crate) pools: Arc<Pools>,
}

impl Database {
    /// The database at `address`.
    pub fn new(address: Address) -> Self {
        let pools = Arc::new(Pools::new(&address));
        Self { address: Arc::new(address), pools }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The size of the pool. Each open [`Rows`] of a server has a connection besides these.
    pub fn max_connections(&self) -> usize {
        self.address.pool_size
    }

    /// How many transactions may be open while plain statements still get a connection.
    pub fn max_transactions(&self) -> usize {
        let size = self.max_connections();
        if self.pools.dialect == Dialect::Sqlite { 1 } else { (size - size.div_ceil(8)).max(1) }
    }

    /// Whether it is a file of this machine, and so has no round trips to make up for.
    pub fn is_local(&self) -> bool {
        self.pools.dialect == Dialect::Sqlite
    }

    /// Asks the server whether it takes no writes, as a standby does.
    pub async fn is_read_only(&self) -> Result<bool, Error> {
        let query = match self.pools.dialect {
            Dialect::Sqlite => return Ok(false),
            Dialect::Postgres => "select 1 where current_setting('transaction_read_only') = 'on'",
            // MariaDB may give a word.
            Dialect::Mysql => "select 1 from dual where concat(@@read_only) not in ('0', 'OFF')",
        };
        Ok(!self.session().query(query, Vec::new(), usize::MAX).await?.is_empty())
    }

    /// Has later statements connect anew, since the address may now lead to another server.
    pub fn close_idle_connections(&self) {
        self.pools.close_idle();
    }

    /// A session in which each call commits by itself.
    pub fn session(&self) -> Session {
        Session::on_pool(self.pools.clone())
    }

    /// Streams the rows of `query`. With a cursor they are those from its window on, in order of its column.
    pub async fn read(&self, query: &str, cursor: Option<&Cursor>) -> Result<Rows, Error> {
        Rows::start(&self.pools, query, cursor).await
    }
}
