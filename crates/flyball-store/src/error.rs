//! The errors of the store. Each has a kind, so that no caller needs to read a message.

use std::{fmt, io};

/// What went wrong, as far as it decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The database server could not be reached, or the connection to it ended.
    ConnectionLost,
    /// The server cannot do it now, as when it is read-only or out of connections or disk space.
    Unavailable,
    /// This process was silent for too long, and others have taken over its work. It must rejoin them or stop.
    LeaseLost,
    /// Another process has it.
    InUse,
    /// What is stored cannot be read.
    Damaged,
    /// A newer Flyball has written the state.
    NewerFormat,
    /// A file could not be opened, read or written, or the disk is full.
    Io,
    /// Anything else, such as a wrong address or a refused login.
    Other,
}

/// Why the state cannot be used.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// An error that does not yet say where the state is.
pub(crate) struct DriverError {
    kind: ErrorKind,
    cause: String,
}

impl Error {
    /// An error that displays as `message`.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether a later attempt on a new connection may succeed.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.kind, ErrorKind::ConnectionLost | ErrorKind::Unavailable | ErrorKind::LeaseLost)
    }

    pub(crate) fn at(location: impl fmt::Display, kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self::new(kind, format_args!("{location}: the state cannot be used: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl DriverError {
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self { kind, cause: cause.to_string() }
    }

    /// An error that starts with `what`, for one that may not be the state's fault.
    pub fn about(self, what: impl fmt::Display) -> Error {
        Error::new(self.kind, format_args!("{what}: {}", self.cause))
    }

    pub fn at(self, location: impl fmt::Display) -> Error {
        Error::at(location, self.kind, self.cause)
    }
}

impl From<io::Error> for DriverError {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io, error)
    }
}
