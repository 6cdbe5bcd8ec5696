use std::sync::Arc;

use crate::held::{Held, Level};
use crate::{Database, Error, Session};

/// An open transaction, or a savepoint inside one. Dropping it rolls it back.
pub struct Transaction {
    database: Database,
    held: Arc<Held>,
    level: Level,
}

impl Transaction {
    pub(crate) fn new(database: Database, held: Arc<Held>, level: Level) -> Self {
        Self { database, held, level }
    }

    /// A session whose calls are part of this transaction.
    pub fn session(&self) -> Session {
        Session::within(self.database.clone(), self.held.clone(), self.level)
    }

    /// What has ended the outermost transaction, if anything has: a conflict, a lost connection, or a call
    /// whose future was dropped half-way.
    pub fn doom(&self) -> Option<Error> {
        self.held.doom()
    }

    /// Keeps the changes. After an error other than [`Kind::InDoubt`](crate::Kind), they are rolled back.
    pub async fn commit(self) -> Result<(), Error> {
        let mut turn = self.held.turn(self.level).await?;
        let result = match self.level {
            Level::OUTERMOST => turn.connection().commit().await,
            level => turn.connection().control(&format!("release {}", level.savepoint())).await,
        };
        if result.is_ok() {
            self.held.close(self.level);
        }
        turn.end(result, false)
    }

    /// Undoes the changes. If that fails for a savepoint, the outermost transaction is doomed.
    pub async fn rollback(self) {
        if let Some(mut lease) = self.held.abandon(self.level) {
            lease.rollback().await;
        } else if let Ok(turn) = self.held.turn(Level::OUTERMOST).await {
            // Taking the turn has rolled back to the savepoint.
            let _ = turn.end(Ok(()), true);
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.held.abandon(self.level);
    }
}
