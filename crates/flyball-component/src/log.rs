//! The log, as events of `tracing`.
//!
//! Jobs share their threads, so an event cannot take its job and step from the current span. A [`Logger`] carries both.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracing::field::{Field, Visit};
use tracing::{Dispatch, Event, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, SubscriberExt};

/// The target of Flyball's events. They have the fields `source`, `message` and, on a server, `job`.
pub const LOG_TARGET: &str = "flyball";

/// Sends the events of one source, which is usually a step, to a subscriber.
#[derive(Clone, Default)]
pub struct Logger {
    dispatch: Option<Dispatch>,
    job: Option<Arc<str>>,
    source: Arc<str>,
}

/// How much a line matters, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// The runtime's decisions.
    Debug,
    /// What a flow asks to have logged.
    #[default]
    Info,
    /// The run goes on, but someone should look.
    #[serde(alias = "warning")]
    Warn,
    /// The run has failed.
    Error,
}

/// An event as the log shows it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct LogLine {
    /// How much it matters.
    pub level: Level,
    /// Where it comes from, after its job and a `/` if it has one.
    pub source: String,
    /// What has happened.
    pub message: String,
}

struct LineLayer<F>(F);

impl Logger {
    /// One that drops all events.
    pub fn none() -> Self {
        Self::default()
    }

    /// One that sends its events to the subscriber behind `dispatch`.
    pub fn new(dispatch: Dispatch) -> Self {
        Self { dispatch: Some(dispatch), job: None, source: LOG_TARGET.into() }
    }

    /// One whose subscriber gives `write` each event of at least `min_level`.
    pub fn to_lines(min_level: Level, write: impl Fn(LogLine) + Send + Sync + 'static) -> Self {
        let is_wanted =
            filter_fn(move |event| event.target() == LOG_TARGET && Level::from(*event.level()) >= min_level);
        Self::new(tracing_subscriber::registry().with(LineLayer(write)).with(is_wanted).into())
    }

    /// The same, for another source.
    #[must_use]
    pub fn named(&self, source: &str) -> Self {
        Self { source: source.into(), ..self.clone() }
    }

    /// The same, for the job with this id.
    #[must_use]
    pub fn in_job(&self, id: &str) -> Self {
        Self { job: Some(id.into()), ..self.clone() }
    }

    /// Records one event.
    pub fn log(&self, level: Level, message: impl Display) {
        let Some(dispatch) = &self.dispatch else { return };
        let job = self.job.as_deref();
        let source = &*self.source;
        tracing::dispatcher::with_default(dispatch, || match level {
            Level::Debug => tracing::debug!(target: LOG_TARGET, job, source, "{message}"),
            Level::Info => tracing::info!(target: LOG_TARGET, job, source, "{message}"),
            Level::Warn => tracing::warn!(target: LOG_TARGET, job, source, "{message}"),
            Level::Error => tracing::error!(target: LOG_TARGET, job, source, "{message}"),
        });
    }

    /// Records a decision of the runtime.
    pub fn debug(&self, message: impl Display) {
        self.log(Level::Debug, message);
    }

    /// Records something that is as it should be.
    pub fn info(&self, message: impl Display) {
        self.log(Level::Info, message);
    }

    /// Records something that someone should look at.
    pub fn warn(&self, message: impl Display) {
        self.log(Level::Warn, message);
    }

    /// Records why a run has failed.
    pub fn error(&self, message: impl Display) {
        self.log(Level::Error, message);
    }
}

impl<S: Subscriber, F: Fn(LogLine) + 'static> Layer<S> for LineLayer<F> {
    fn on_event(&self, event: &Event<'_>, _context: Context<'_, S>) {
        let mut line = LogLine { level: (*event.metadata().level()).into(), ..LogLine::default() };
        event.record(&mut line);
        (self.0)(line);
    }
}

impl Visit for LogLine {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "job" => self.source.insert_str(0, &format!("{value}/")),
            "source" => self.source.push_str(value),
            _ => {}
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if field.name() == "message" {
            self.message = format!("{value:?}");
        }
    }
}

impl From<tracing::Level> for Level {
    fn from(level: tracing::Level) -> Self {
        match level {
            tracing::Level::ERROR => Self::Error,
            tracing::Level::WARN => Self::Warn,
            tracing::Level::INFO => Self::Info,
            _ => Self::Debug,
        }
    }
}

impl Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Debug => "debug",
            Self::Info => "info",
            Self::Warn => "warning",
            Self::Error => "error",
        })
    }
}

impl Display for LogLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}: {}", self.level, one_line(&self.source), one_line(&self.message))
    }
}

/// Escapes control characters, so that users' text cannot forge a line or steer a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    let is_unsafe = |character: char| character.is_control() && character != '\t';
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |character: char| {
        if is_unsafe(character) { character.escape_debug().to_string() } else { character.into() }
    };
    text.chars().map(escape).collect()
}
