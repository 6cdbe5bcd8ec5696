//! What the SQL verbs have in common.

mod batching;
mod databases;
mod kept_back;
mod mapping;
mod position;
mod reading;
mod target;
mod transaction;

use flyball_engine::{Failure, Outlook};
use flyball_sql::{Error, Kind};
use flyball_yaml::Mistake;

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

pub(crate) fn failure(error: &Error) -> Failure {
    let (kind, status, outlook) = match error.kind() {
        Kind::Query => ("sql", 400, Outlook::Lasting),
        Kind::Denied => ("sql", 403, Outlook::Lasting),
        Kind::Missing => ("sql", 404, Outlook::Lasting),
        Kind::Conflict => ("sql", 409, Outlook::Passing),
        Kind::Data => ("sql", 422, Outlook::Lasting),
        Kind::Busy => ("sql", 423, Outlook::Passing),
        Kind::Cancelled => ("timeout", 408, Outlook::Passing),
        Kind::TooLarge => ("limit", 413, Outlook::Lasting),
        Kind::Overloaded => ("connection", 503, Outlook::Overloaded),
        Kind::Disconnected | Kind::InDoubt => ("connection", 503, Outlook::Passing),
    };
    Failure::new(kind, status, error).with_outlook(outlook, None)
}

/// The text of a `query`, which no message can have a part in.
pub(crate) fn query_text(query: &Template, context: &Context) -> Result<String, Mistake> {
    context.compiler.pattern(&query.0)?.fixed().ok_or_else(|| {
        query.0.mistake("a value from the message cannot be pasted into `query`; write `$1` there, and list the value in `args`")
    })
}
