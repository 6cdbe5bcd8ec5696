//! What a job's failures lead to. It reads no clock: it is told how long the job has run.

use std::time::Duration;

use flyball_engine::{JobError, MessageError};

/// A job that has run well for this long has recovered.
const RECOVERY_TIME: Duration = Duration::from_secs(5);
/// After this long, its next failure counts as the first. A job that always fails a little late must still give up.
const RESET_TIME: Duration = Duration::from_secs(60);

/// Why a job has stopped, or has not started.
pub(super) struct Failure {
    pub error: String,
    /// The message and its step, if one has failed.
    pub message: Option<String>,
}

/// The failures that a job has not yet got over.
#[derive(Clone, Default)]
pub(super) struct Failures {
    pub in_a_row: u32,
    /// That of the last one.
    pub message: Option<String>,
    /// Whether it has not recovered from the last one.
    is_open: bool,
}

impl Failure {
    pub fn new(error: impl ToString) -> Self {
        Self { error: error.to_string(), message: None }
    }

    /// `text` is `error` as users are told it.
    pub fn of_flow(error: &JobError, text: String) -> Self {
        let message = match error {
            JobError::Unhandled { location, step, error }
                if !location.is_empty() && !is_of_surroundings(error) =>
            {
                Some(format!("{location}, in step `{step}`"))
            }
            _ => None,
        };
        Self { error: text, message }
    }
}

/// Whether any other message would have failed too, as when a table is missing.
fn is_of_surroundings(error: &MessageError) -> bool {
    matches!(
        (error.kind(), error.status()),
        ("connection" | "broker", 502 | 503) | ("sql", 403 | 404 | 423) | ("state", _)
    )
}

impl Failures {
    pub fn restored(in_a_row: u32, message: Option<String>) -> Self {
        Self { in_a_row, message, is_open: true }
    }

    /// What a job that takes the place of this one inherits. It has all its attempts, but has yet to recover.
    pub fn for_successor(&self) -> Self {
        Self { is_open: self.is_open, ..Self::default() }
    }

    pub fn is_failing(&self) -> bool {
        self.is_open
    }

    /// Counts one. Names its message if the last failure had the same.
    pub fn add(&mut self, message: Option<String>) -> Option<String> {
        let repeated = message.as_ref().filter(|_| message == self.message);
        let cause = repeated.map(|message| {
            format!(
                "the same message fails the job each time: {message}. If the fault is in the message, correct it, or give the flow a `dead_letter` file"
            )
        });
        *self = Self { in_a_row: self.in_a_row.saturating_add(1), message, is_open: true };
        cause
    }

    /// Takes note that the job has run well for `time`, and says whether it has recovered just now.
    pub fn note_healthy(&mut self, time: Duration) -> bool {
        if time >= RESET_TIME {
            self.in_a_row = 0;
            self.message = None;
        }
        time >= RECOVERY_TIME && std::mem::take(&mut self.is_open)
    }

    /// The same for a job that has finished.
    pub fn note_finished(&mut self) -> bool {
        self.note_healthy(Duration::MAX)
    }
}
