//! The handle of a transaction or savepoint. Its changes are kept only if it is committed.

use std::sync::Arc;

use super::Session;
use super::shared::{NestingLevel, SharedTransaction};
use crate::Error;
use crate::pool::Pools;

/// An open transaction, or a savepoint inside one. Dropping it rolls it back.
pub struct Transaction {
    pools: Arc<Pools>,
    shared: Arc<SharedTransaction>,
    level: NestingLevel,
}

impl Transaction {
    pub(super) fn new(pools: Arc<Pools>, shared: Arc<SharedTransaction>, level: NestingLevel) -> Self {
        Self { pools, shared, level }
    }

    /// A session whose calls are part of this transaction.
    pub fn session(&self) -> Session {
        Session::within(self.pools.clone(), self.shared.clone(), self.level)
    }

    /// What has ended the outermost transaction, if anything has: a conflict, a lost connection, or a call
    /// whose future was dropped half-way.
    pub fn abort_cause(&self) -> Option<Error> {
        self.shared.abort_cause()
    }

    /// Keeps the changes. After an error other than [`Kind::InDoubt`](crate::Kind), they are rolled back.
    pub async fn commit(self) -> Result<(), Error> {
        let mut guard = self.shared.acquire(self.level).await?;
        let result = match self.level {
            NestingLevel::OUTERMOST => guard.connection().commit().await,
            level => guard.connection().control(&format!("release {}", level.savepoint())).await,
        };
        if result.is_ok() {
            self.shared.close(self.level);
        }
        guard.end(result, false)
    }

    /// Undoes the changes. If that fails for a savepoint, the outermost transaction is aborted.
    pub async fn rollback(self) {
        if let Some(mut connection) = self.shared.abandon(self.level) {
            connection.rollback().await;
        } else if let Ok(guard) = self.shared.acquire(NestingLevel::OUTERMOST).await {
            // Acquiring the connection has rolled back to the savepoint.
            let _ = guard.end(Ok(()), true);
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.shared.abandon(self.level);
    }
}
