use std::fmt;
use std::time::Duration;

use flyball_json::{Object, Value};

use crate::{Message, Origin};

/// Why one message failed. The run goes on if something reads the step's `error` port.
#[derive(Clone, Debug)]
pub struct MessageError {
    kind: &'static str,
    status: u16,
    detail: String,
    notes: Object,
    retryability: Retryability,
    retry_after: Option<Duration>,
}

/// Whether trying again might help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retryability {
    /// It would fail in the same way.
    Permanent,
    /// It may pass.
    Transient,
    /// It may pass, and sooner with less load.
    Overloaded,
}

impl MessageError {
    /// `kind` is one word for programs, `status` the nearest HTTP status or an exit code, and `detail` is for people.
    pub fn new(kind: &'static str, status: u16, detail: impl fmt::Display) -> Self {
        Self {
            kind,
            status,
            detail: detail.to_string(),
            notes: Object::new(),
            retryability: Retryability::Permanent,
            retry_after: None,
        }
    }

    pub(crate) fn too_much_gathered() -> Self {
        let reason = format_args!(
            "the results for this message are larger than the limit of {} GiB; `map` them to less, or use smaller messages",
            crate::stage::MAX_GATHERED >> 30
        );
        Self::new("limit", 413, reason)
    }

    /// Says that trying again might help, and how long the other side has asked to be left alone.
    #[must_use]
    pub fn with_retryability(self, retryability: Retryability, retry_after: Option<Duration>) -> Self {
        Self { retryability, retry_after, ..self }
    }

    /// Whether trying again might help.
    pub fn retryability(&self) -> Retryability {
        self.retryability
    }

    /// The least time before another try.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// The word that it was made with.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The status that it was made with.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// Adds `more` to the end of the detail.
    #[must_use]
    pub fn with_context(mut self, more: impl fmt::Display) -> Self {
        self.detail += &more.to_string();
        self
    }

    /// Adds a field to the failed message's `meta`.
    #[must_use]
    pub fn with_meta(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.notes.insert(key.into(), value.into());
        self
    }

    /// The value that leaves by the `error` port.
    pub fn letter(&self, step: &str, message: &Message, origin: &dyn Origin) -> Object {
        let error = Object::from_iter([
            ("type", self.kind.into()),
            ("status", i64::from(self.status).into()),
            ("detail", self.detail.as_str().into()),
        ]);
        let mut meta = message.meta(origin);
        self.notes.iter().for_each(|(key, value)| meta.insert(key.clone(), value.clone()));
        Object::from_iter([
            ("message", message.whole(origin).into_owned()),
            ("meta", meta.into()),
            ("step", step.into()),
            ("error", error.into()),
        ])
    }
}

impl fmt::Display for MessageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

/// Why a job ended before its input did.
#[derive(Clone, Debug)]
pub enum JobError {
    /// A message failed and nothing takes failed messages.
    Unhandled {
        /// Where the message came from.
        place: String,
        /// The step that it failed in.
        step: String,
        /// What went wrong.
        failure: Box<MessageError>,
    },
    /// Something other than one message went wrong, such as a full disk.
    Fatal(String),
    /// Nobody reads the output any more. This is not an error.
    OutputClosed,
    /// The job was told to stop.
    Cancelled,
}

impl fmt::Display for JobError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // An inner step's name starts with that of the step around it.
            Self::Unhandled { place, step, failure }
                if failure.detail.contains(&format!("in step `{step}/")) =>
            {
                write!(formatter, "{place}: {failure}")
            }
            Self::Unhandled { place, step, failure } => {
                write!(formatter, "{place}: {failure} (in step `{step}`)")
            }
            Self::Fatal(reason) => formatter.write_str(reason),
            Self::OutputClosed => formatter.write_str("the output was closed"),
            Self::Cancelled => formatter.write_str("the run was stopped before its input ended"),
        }
    }
}

impl std::error::Error for JobError {}
