//! The kinds of SQLite's errors.

use rusqlite::ErrorCode::*;

use crate::{Error, Kind, LOCK_TIMEOUT};

pub(crate) fn busy() -> Error {
    let advice = "SQLite has one writer at a time, so look for a transaction that stays open";
    Error::new(
        Kind::Busy,
        format!("the database is locked, and was waited for up to {LOCK_TIMEOUT:?}; {advice}"),
    )
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        let (code, message) = match error {
            rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        let is_missing = ["no such table", "no such column", "has no column named", "unknown database"];
        let kind = match code {
            Some(DatabaseBusy | DatabaseLocked) => return busy(),
            Some(ConstraintViolation | TypeMismatch | TooBig) => Kind::Data,
            Some(PermissionDenied | ReadOnly | CannotOpen | AuthorizationForStatementDenied) => Kind::Denied,
            Some(DiskFull | OutOfMemory) => Kind::Overloaded,
            Some(NotADatabase) => Kind::Missing,
            _ if is_missing.iter().any(|words| message.contains(words)) => Kind::Missing,
            _ if matches!(message.as_str(), "malformed JSON" | "integer overflow") => Kind::Data,
            _ => Kind::Query,
        };
        Self::new(kind, message)
    }
}
