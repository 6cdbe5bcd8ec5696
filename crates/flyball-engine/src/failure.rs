use std::fmt;

use flyball_json::{Object, Value};

use crate::{Message, Origin};

/// Why one message failed. The run goes on if something reads the step's `error` port.
#[derive(Clone, Debug)]
pub struct Failure {
    kind: &'static str,
    status: u16,
    detail: String,
    notes: Object,
}

impl Failure {
    /// `kind` is one word for programs, `status` the nearest HTTP status, and `detail` is for people.
    pub fn new(kind: &'static str, status: u16, detail: impl fmt::Display) -> Self {
        Self { kind, status, detail: detail.to_string(), notes: Object::new() }
    }

    /// Adds a field to the failed message's `meta`.
    #[must_use]
    pub fn noting(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.notes.insert(key.into(), value.into());
        self
    }

    /// The value that leaves by the `error` port.
    pub(crate) fn letter(&self, step: &str, message: &Message, origin: &dyn Origin) -> Value {
        let error = Object::from_iter([
            ("type", self.kind.into()),
            ("status", i64::from(self.status).into()),
            ("detail", self.detail.as_str().into()),
        ]);
        let mut meta = message.meta(origin);
        self.notes.iter().for_each(|(key, value)| meta.insert(key.clone(), value.clone()));
        Value::Object(Object::from_iter([
            ("message", message.whole(origin).into_owned()),
            ("meta", meta.into()),
            ("step", step.into()),
            ("error", error.into()),
        ]))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

/// Why a job ended before its input did.
#[derive(Clone, Debug)]
pub enum Halt {
    /// A message failed and nothing takes failed messages.
    Unhandled {
        /// Where the message came from.
        place: String,
        /// The step that it failed in.
        step: String,
        /// What went wrong.
        failure: Failure,
    },
    /// Something other than one message went wrong, such as a full disk.
    Broken(String),
    /// Nobody reads the output any more. This is not an error.
    OutputClosed,
    /// The job was told to stop.
    Cancelled,
}

impl fmt::Display for Halt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unhandled { place, step, failure } => {
                write!(formatter, "{place}: {failure} (in step `{step}`)")
            }
            Self::Broken(reason) => formatter.write_str(reason),
            Self::OutputClosed => formatter.write_str("the output was closed"),
            Self::Cancelled => formatter.write_str("the run was stopped before its input ended"),
        }
    }
}

impl std::error::Error for Halt {}
