//! The kinds and texts of PostgreSQL's errors.

use std::error::Error as _;
use std::io;

use tokio_postgres::error::{DbError, Severity, SqlState};

use crate::{Error, Kind};

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let message = describe(&error);
        match error.as_db_error() {
            Some(report) if report.parsed_severity() == Some(Severity::Error) => {
                let is_read_only = *report.code() == SqlState::READ_ONLY_SQL_TRANSACTION;
                let error = Self::new(kind(report), message)
                    .hinting_read_only(is_read_only)
                    .with_disk_full(*report.code() == SqlState::DISK_FULL);
                if may_be_of_row(report) { error.of_row() } else { error }
            }
            Some(report) => match kind(report) {
                kind @ (Kind::Denied | Kind::Missing | Kind::Overloaded) => Self::new(kind, message).fatal(),
                _ => Self::new(Kind::Disconnected, message),
            },
            None if error.is_closed() || is_from_network(&error) => Self::new(Kind::Disconnected, message),
            None => Self::new(Kind::Query, message).fatal(),
        }
    }
}

fn kind(report: &DbError) -> Kind {
    let code = report.code().code();
    match (code, code.get(..2).unwrap_or_default()) {
        ("40001" | "40P01", _) => Kind::Conflict,
        ("40003", _) => Kind::InDoubt,
        ("55P03", _) => Kind::Busy,
        (_, "53") => Kind::Overloaded,
        ("42501" | "25006", _) | (_, "28") => Kind::Denied,
        ("42P01" | "42703" | "3D000" | "3F000", _) => Kind::Missing,
        ("54000" | "P0001", _) | (_, "21" | "22" | "23" | "27" | "44") => Kind::Data,
        _ => Kind::Query,
    }
}

/// An error has a context if it comes from a function, such as a trigger's, or from reading a line or a parameter.
fn may_be_of_row(report: &DbError) -> bool {
    let is_from_policy = report.routine() == Some("ExecWithCheckOptions");
    match kind(report) {
        Kind::Query if !report.code().code().starts_with("42") => true,
        Kind::Query | Kind::Denied | Kind::Missing => report.where_().is_some() || is_from_policy,
        _ => report.routine() == Some("exec_stmt_raise"),
    }
}

fn io_cause(error: &tokio_postgres::Error) -> Option<&io::Error> {
    error.source()?.downcast_ref()
}

fn is_from_network(error: &tokio_postgres::Error) -> bool {
    io_cause(error).is_some_and(|cause| cause.kind() != io::ErrorKind::InvalidInput)
}

/// Whether TLS was refused, as opposed to the connection breaking during the handshake.
pub(super) fn is_about_tls(error: &tokio_postgres::Error) -> bool {
    error.to_string().contains("TLS")
        && io_cause(error).is_none_or(|cause| cause.kind() == io::ErrorKind::InvalidData)
}

pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    let Some(report) = error.as_db_error() else {
        return error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
    };
    // The context reads `COPY orders, line 1, column total: "x"`.
    let copied = report.where_().filter(|context| context.starts_with("COPY "));
    let column = copied.and_then(|context| context.split_once(':')?.0.split_once(", column "));
    let column = column.map(|(_, name)| format!("in the column `{name}`"));
    let parts = [Some(report.message()), column.as_deref(), report.detail(), report.hint()];
    parts.into_iter().flatten().map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join("; ")
}
