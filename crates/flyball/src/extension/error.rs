use std::fmt::{self, Display};

use flyball_component::BuildContext;
use flyball_engine::{MessageError, Retryability};
use flyball_yaml::ConfigError;

/// Why a verb or a format could not do its work. `?` turns any other error into a [transient](Self::transient) one.
#[derive(Clone, Debug)]
pub struct Error {
    detail: String,
    pub(super) kind: ErrorKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ErrorKind {
    Permanent,
    Transient,
    Overloaded,
    Unavailable,
}

/// A setting that cannot be used. The user sees it with the file and line of that setting.
#[derive(Clone, Debug)]
pub struct InvalidSetting {
    name: String,
    detail: String,
}

impl Error {
    /// Trying again would fail in the same way.
    pub fn permanent(detail: impl Display) -> Self {
        Self { detail: detail.to_string(), kind: ErrorKind::Permanent }
    }

    /// It may pass, so a step's `retry` tries again.
    pub fn transient(detail: impl Display) -> Self {
        Self { detail: detail.to_string(), kind: ErrorKind::Transient }
    }

    /// The other side has too much to do. This is transient, and `concurrency: auto` backs off.
    pub fn overloaded(detail: impl Display) -> Self {
        Self { detail: detail.to_string(), kind: ErrorKind::Overloaded }
    }

    /// The other side cannot be reached. A source or a sink logs that and tries again until it can; no message fails.
    pub fn unavailable(detail: impl Display) -> Self {
        Self { detail: detail.to_string(), kind: ErrorKind::Unavailable }
    }

    pub(super) fn into_message_error(self) -> MessageError {
        let (status, retryability) = match self.kind {
            ErrorKind::Permanent => (422, Retryability::Permanent),
            ErrorKind::Transient | ErrorKind::Unavailable => (500, Retryability::Transient),
            ErrorKind::Overloaded => (503, Retryability::Overloaded),
        };
        MessageError::new("step", status, self.detail).with_retryability(retryability, None)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::transient(error)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl InvalidSetting {
    /// `detail` goes on from the setting's `name`, as in "must be above 0".
    pub fn new(name: impl Into<String>, detail: impl Display) -> Self {
        Self { name: name.into(), detail: detail.to_string() }
    }

    pub(super) fn locate(self, context: &BuildContext<'_>) -> ConfigError {
        context.error(&self.name, &self)
    }
}

impl Display for InvalidSetting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` {}", self.name, self.detail)
    }
}

impl std::error::Error for InvalidSetting {}
