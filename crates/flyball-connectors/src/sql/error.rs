//! A database's errors as those of messages.

use flyball_engine::{MessageError, Retryability};
use flyball_sql::{Error, Kind};

pub(super) fn message_error(error: &Error) -> MessageError {
    let (kind, status, retryability) = match error.kind() {
        Kind::Query => ("sql", 400, Retryability::Permanent),
        Kind::Denied => ("sql", 403, Retryability::Permanent),
        Kind::Missing => ("sql", 404, Retryability::Permanent),
        Kind::Conflict => ("sql", 409, Retryability::Transient),
        Kind::Data => ("sql", 422, Retryability::Permanent),
        Kind::Busy => ("sql", 423, Retryability::Transient),
        Kind::Cancelled => ("timeout", 408, Retryability::Transient),
        Kind::TooLarge => ("limit", 413, Retryability::Permanent),
        Kind::Overloaded => ("connection", 503, Retryability::Overloaded),
        Kind::Disconnected | Kind::InDoubt => ("connection", 503, Retryability::Transient),
    };
    MessageError::new(kind, status, error).with_retryability(retryability, None)
}

/// The type that a stub's error with this `status` has.
pub(super) fn error_type(status: u16) -> &'static str {
    if status == 503 { "connection" } else { "sql" }
}
