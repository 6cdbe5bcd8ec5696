//! The one error type. Its kind says whether the work can be tried again.

use std::fmt;
use std::sync::Arc;

/// What went wrong, as far as it decides what to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A serialization failure or a deadlock. The whole transaction can be tried again.
    Conflict,
    /// The wait for a lock timed out.
    Busy,
    /// The server has too many connections, or is out of some other resource.
    Overloaded,
    /// There was no connection, or it ended before anything could have been committed.
    Disconnected,
    /// The connection was lost during a commit, or during a statement that commits itself.
    InDoubt,
    /// A call in the transaction was dropped half-way, so it can only be rolled back.
    Cancelled,
    /// The login, a permission or TLS was refused.
    Denied,
    /// There is no such table, column or database.
    Missing,
    /// A constraint was broken, or a value does not suit its column.
    Data,
    /// The statement or its arguments are wrong.
    Query,
    /// The result is larger than allowed.
    TooLarge,
}

/// A failure, told in one line that never holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: Kind,
    message: Arc<str>,
    ends_connection: bool,
    may_be_of_row: bool,
    may_be_read_only: bool,
    is_disk_full: bool,
}

/// Servers quote whole rows and values.
const MAX_MESSAGE_BYTES: usize = 1000;

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether the cause may be that the server [is read-only](crate::Database::is_read_only).
    pub fn may_be_read_only(&self) -> bool {
        self.may_be_read_only
    }

    /// Whether the server has said that it is out of disk space.
    pub fn is_disk_full(&self) -> bool {
        self.is_disk_full
    }

    pub(crate) fn new(kind: Kind, message: impl AsRef<str>) -> Self {
        let message = message.as_ref();
        let kept = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let line = kept.replace(char::is_control, " ") + if kept.len() < message.len() { "…" } else { "" };
        Self {
            kind,
            message: line.into(),
            ends_connection: kind == Kind::Disconnected,
            may_be_of_row: false,
            may_be_read_only: false,
            is_disk_full: false,
        }
    }

    pub(crate) fn other_placeholders() -> Self {
        Self::new(Kind::Query, "the query has a placeholder such as ? or :name; write $1, $2… instead")
    }

    /// Marks an error after which the connection cannot be trusted.
    pub(crate) fn fatal(self) -> Self {
        Self { ends_connection: true, ..self }
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.ends_connection
    }

    pub(crate) fn hinting_read_only(self, may_be_read_only: bool) -> Self {
        Self { may_be_read_only, ..self }
    }

    pub(crate) fn with_disk_full(self, is_disk_full: bool) -> Self {
        Self { is_disk_full, ..self }
    }

    /// Marks an error that came while rows were being processed, as from a trigger, whatever its kind.
    pub(crate) fn of_row(self) -> Self {
        Self { may_be_of_row: true, ..self }
    }

    /// Whether a write could succeed without some of its rows.
    pub(crate) fn is_caused_by_rows(&self) -> bool {
        (self.kind == Kind::Data || self.may_be_of_row) && !self.ends_connection
    }

    /// The error for a message to which it has been traced. The statement was not what was wrong.
    pub(crate) fn into_refusal(self) -> Self {
        if self.kind == Kind::Query { Self { kind: Kind::Data, ..self } } else { self }
    }

    /// What the error means if the server may have been committing.
    pub(crate) fn while_committing(self) -> Self {
        match self.kind {
            Kind::Disconnected => {
                Self::new(Kind::InDoubt, format!("{self}; it is not known whether the change was made"))
                    .fatal()
            }
            _ => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The end of a message about an unknown column: the nearest name, or else all that there are.
pub(crate) fn suggest<'a>(wrong: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let wrong = wrong.to_lowercase();
    let distance = |name: &str| strsim::osa_distance(&wrong, &name.to_lowercase());
    match known.clone().min_by_key(|name| distance(name)) {
        Some(nearest) if distance(nearest) <= wrong.len().div_ceil(3) => format!("did you mean `{nearest}`?"),
        _ => format!("the columns are {}", known.collect::<Vec<_>>().join(", ")),
    }
}
