//! The kinds of MySQL's errors.

use std::io;

use mysql_async::{DriverError, IoError, ServerError};

use crate::server::Tls;
use crate::{Error, Kind};

impl From<mysql_async::Error> for Error {
    fn from(error: mysql_async::Error) -> Self {
        use mysql_async::Error::{Driver, Io, Server};

        match &error {
            Server(report) => Self::new(kind(report), &report.message)
                .hinting_read_only(is_read_only(report))
                .with_disk_full(matches!(report.code, 1021 | 1114)),
            Io(cause) if is_about_tls(&error) => Tls::refusal(&bare(cause)).fatal(),
            Io(cause) => Self::new(Kind::Disconnected, bare(cause)),
            // The server's last words on shutting down come with a new sequence number.
            Driver(DriverError::ConnectionClosed | DriverError::PacketOutOfOrder) => {
                Self::new(Kind::Disconnected, "connection closed")
            }
            Driver(DriverError::NoClientSslFlagFromServer) => Tls::refusal("the server does not offer TLS"),
            // The driver hangs up after these.
            Driver(
                DriverError::StmtParamsMismatch { .. } | DriverError::MixedParams | DriverError::Params(_),
            ) => Self::other_placeholders().fatal(),
            Driver(
                cause @ (DriverError::UnknownAuthPlugin { .. }
                | DriverError::CleartextPluginDisabled
                | DriverError::MysqlOldPasswordDisabled),
            ) => Self::new(Kind::Denied, cause.to_string()),
            _ => Self::new(Kind::Query, error.to_string()).fatal(),
        }
    }
}

fn bare(cause: &IoError) -> String {
    match cause {
        IoError::Io(cause) => cause.to_string(),
        IoError::Tls(cause) => cause.to_string(),
    }
}

pub(super) fn is_about_tls(error: &mysql_async::Error) -> bool {
    let from_rustls = |cause: &io::Error| cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
    match error {
        mysql_async::Error::Io(IoError::Io(cause)) => from_rustls(cause),
        mysql_async::Error::Io(IoError::Tls(_)) => true,
        _ => false,
    }
}

fn is_read_only(report: &ServerError) -> bool {
    // The first number is for any option that prevents a statement, and the message names that.
    let names_read_only = report.message.contains("read-only") || report.message.contains("read_only");
    (report.code == 1290 && names_read_only) || report.code == 1836
}

fn kind(report: &ServerError) -> Kind {
    match (report.code, report.state.get(..2).unwrap_or_default()) {
        // A trigger can signal any state and any number.
        (1643 | 1644, _) | (_, "45") => Kind::Data,
        (1020 | 1213, _) => Kind::Conflict,
        (1205 | 3572, _) => Kind::Busy,
        (1021 | 1037 | 1040 | 1041 | 1114 | 1203 | 1226 | 1461, _) => Kind::Overloaded,
        (1044 | 1129 | 1130 | 1142 | 1143 | 1227 | 1290 | 1370 | 1698 | 1792 | 3159 | 4151, _)
        | (_, "28") => Kind::Denied,
        (1049 | 1051 | 1054 | 1109 | 1146 | 1046, _) => Kind::Missing,
        (1053 | 1152..=1161 | 1927 | 4031, _) | (1000..5000, "08") => Kind::Disconnected,
        (1242 | 1265 | 1364 | 1366 | 1369 | 1423 | 1526 | 3819, _) | (_, "22" | "23") => Kind::Data,
        _ => Kind::Query,
    }
}
