//! The transaction or savepoint around one piece of work.

use crate::connection::{Connection, State};
use crate::{Error, Kind};

/// What makes a piece of work all or nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Atomicity {
    Transaction,
    Savepoint,
    /// Only the transaction that is open already.
    Bare,
}

impl Atomicity {
    pub async fn begin(self, connection: &mut Connection) -> Result<(), Error> {
        match self {
            Self::Transaction => connection.begin(false).await,
            Self::Savepoint => connection.control("savepoint flyball_unit").await.map_err(Error::fatal),
            Self::Bare => Ok(()),
        }
    }

    /// Keeps the work if `result` is good, and otherwise undoes it.
    pub async fn end<T>(self, connection: &mut Connection, result: Result<T, Error>) -> Result<T, Error> {
        match (self, result) {
            (Self::Bare, result) => result,
            (Self::Transaction, mut result) => {
                if result.is_ok() {
                    result = connection.commit().await.and(result);
                }
                connection.rollback().await;
                if connection.state == State::Ready { result } else { result.map_err(Error::fatal) }
            }
            (Self::Savepoint, Ok(done)) => {
                connection.control("release savepoint flyball_unit").await.map_err(Error::fatal)?;
                Ok(done)
            }
            (Self::Savepoint, Err(error)) => {
                let sql = "rollback to savepoint flyball_unit; release savepoint flyball_unit";
                undo(connection, sql, &error).await?;
                Err(error)
            }
        }
    }
}

/// Rolls back to a savepoint after `cause`. If there is none to go back to, the transaction is lost.
pub(super) async fn undo(connection: &mut Connection, sql: &str, cause: &Error) -> Result<(), Error> {
    if cause.is_fatal() || cause.kind() == Kind::Conflict {
        return Err(cause.clone());
    }
    connection
        .control(sql)
        .await
        .map_err(|error| if error.is_fatal() { error } else { cause.clone().fatal() })
}
