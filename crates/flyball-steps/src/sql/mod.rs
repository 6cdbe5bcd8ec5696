//! What the SQL verbs have in common.

mod batching;
mod databases;
mod kept_back;
mod mapping;
mod position;
mod reading;
mod target;
mod transaction;

use flyball_engine::{MessageError, Retryability};
use flyball_sql::{Error, Kind};
use flyball_yaml::ConfigError;

use crate::context::Context;
use crate::settings::Template;
pub(crate) use batching::Batching;
pub(crate) use databases::{Databases, Server};
pub(crate) use kept_back::after_commit;
pub(crate) use mapping::Mapping;
pub(crate) use position::Position;
pub(crate) use reading::Reading;
pub(crate) use target::{DatabaseSetting, Target};
pub(crate) use transaction::{OpenTransaction, transact};

pub(crate) fn failure(error: &Error) -> MessageError {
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

/// The text of a `query`, which no message can have a part in.
pub(crate) fn query_text(query: &Template, context: &Context) -> Result<String, ConfigError> {
    context.compiler.pattern(&query.0)?.fixed().ok_or_else(|| {
        query.0.error("a value from the message cannot be pasted into `query`; write `$1` there, and list the value in `args`")
    })
}
