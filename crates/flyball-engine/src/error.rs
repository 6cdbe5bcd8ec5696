//! The two kinds of error: that of one message, and that of a whole job.

use std::fmt;
use std::time::Duration;

use flyball_json::{Object, Value};

/// Why one message failed. The run goes on if something reads the step's `error` port.
#[derive(Clone, Debug)]
pub struct MessageError {
    kind: &'static str,
    status: u16,
    detail: String,
    extra_meta: Object,
    extra_fields: Object,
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
            extra_meta: Object::new(),
            extra_fields: Object::new(),
            retryability: Retryability::Permanent,
            retry_after: None,
        }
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

    /// Whether the other side was too busy and has done nothing, so that any call is safe to make again.
    pub fn is_refusal(&self) -> bool {
        self.retryability == Retryability::Overloaded && matches!(self.status, 429 | 503)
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
        self.extra_meta.insert(key.into(), value.into());
        self
    }

    /// Adds a field to the failed message's `error`.
    #[must_use]
    pub fn with_field(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.extra_fields.insert(key.into(), value.into());
        self
    }

    /// The failed message's `error`.
    pub fn to_object(&self) -> Object {
        let own = [
            ("type", self.kind.into()),
            ("status", i64::from(self.status).into()),
            ("detail", self.detail().into()),
        ];
        let mut error = Object::from_iter(own);
        for (key, value) in self.extra_fields.iter() {
            error.insert(key.clone(), value.clone());
        }
        error
    }

    pub(crate) fn detail(&self) -> &str {
        &self.detail
    }

    pub(crate) fn extra_meta(&self) -> &Object {
        &self.extra_meta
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
        location: String,
        /// The step that it failed in.
        step: String,
        /// What went wrong.
        error: Box<MessageError>,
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
            Self::Unhandled { location, step, error } => {
                write!(formatter, "{location}: {error}")?;
                // An inner step's name starts with that of the step around it.
                let names_inner_step = error.detail.contains(&format!("in step `{step}/"));
                if !names_inner_step {
                    write!(formatter, " (in step `{step}`)")?;
                }
                Ok(())
            }
            Self::Fatal(reason) => formatter.write_str(reason),
            Self::OutputClosed => formatter.write_str("the output was closed"),
            Self::Cancelled => formatter.write_str("the run was stopped before its input ended"),
        }
    }
}

impl std::error::Error for JobError {}
