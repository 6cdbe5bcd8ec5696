//! Waiting for a server that cannot be reached. Sources use this too.
//!
//! An outage is logged when it starts, every 30 seconds while it lasts, and when it ends.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::component::BuildContext;
use crate::flow_info::FlowInfo;
use crate::log::Logger;
use crate::retry::Retry;

const RECONNECT: Retry = Retry::new(u32::MAX, Duration::from_millis(100), Duration::from_secs(2));
const WARNING_INTERVAL: Duration = Duration::from_secs(30);

/// Why a connection could not be made, or was lost.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ConnectionError {
    /// Trying again may help.
    #[error("{0}")]
    Transient(String),
    /// Trying again will not help.
    #[error("{0}")]
    Permanent(String),
}

/// Why an outage is not waited out.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages show what the fields are")]
pub enum OutageError {
    /// The server's certificate is not trusted.
    #[error("{target}: {cause}; to trust your own authority, name its file in SSL_CERT_FILE")]
    Certificate { target: String, cause: String },
    /// The error was [permanent](ConnectionError::Permanent).
    #[error("{target}: {cause} (in step `{step}`)")]
    Permanent { target: String, cause: String, step: String },
}

/// The back-off and the warnings of one step, while its server cannot be used.
#[derive(Clone)]
pub struct Outage {
    target: String,
    step: String,
    log: Logger,
    flow: Arc<FlowInfo>,
    failed_attempts: u32,
    last_warning: Option<Instant>,
}

impl ConnectionError {
    /// One that may pass.
    pub fn transient(cause: impl Display) -> Self {
        Self::Transient(cause.to_string())
    }

    /// One that will not pass.
    pub fn permanent(cause: impl Display) -> Self {
        Self::Permanent(cause.to_string())
    }

    /// Waits for a server's `answer`, and gives a transient error if that takes longer than `timeout`.
    pub async fn within<T>(timeout: Duration, answer: impl Future<Output = T>) -> Result<T, Self> {
        let answered = tokio::time::timeout(timeout, answer).await;
        answered.map_err(|_| Self::Transient(format!("no answer within {timeout:?}")))
    }
}

impl Outage {
    /// For the step that is being built. `target` names the server, and must hold no credentials.
    pub fn new(target: impl Display, context: &BuildContext<'_>) -> Self {
        Self {
            target: target.to_string(),
            step: context.step.into(),
            log: context.log(),
            flow: context.flow.info.clone(),
            failed_attempts: 0,
            last_warning: None,
        }
    }

    /// Waits until the next attempt is due, or gives the reason why there is none. It needs a tokio runtime.
    pub async fn wait(&mut self, error: ConnectionError) -> Result<(), OutageError> {
        let pause = self.pause_after(error)?;
        tokio::time::sleep(pause).await;
        Ok(())
    }

    /// Notes that the server has answered. This does nothing if there was no outage.
    pub fn end(&mut self) {
        self.failed_attempts = 0;
        if self.last_warning.take().is_some() {
            self.flow.end_outage(&self.step);
            self.log.info(format_args!("connected to {}", self.target));
        }
    }

    /// The same as [`Self::wait`], for a caller that waits by itself.
    pub fn pause_after(&mut self, error: ConnectionError) -> Result<Duration, OutageError> {
        let target = self.target.clone();
        let cause = match error {
            ConnectionError::Transient(cause) if cause.contains("certificate") => {
                return Err(OutageError::Certificate { target, cause });
            }
            ConnectionError::Transient(cause) => cause,
            ConnectionError::Permanent(cause) => {
                return Err(OutageError::Permanent { target, cause, step: self.step.clone() });
            }
        };
        if self.last_warning.is_none_or(|time| time.elapsed() > WARNING_INTERVAL) {
            self.log.warn(format_args!("cannot connect to {target} ({cause}); retrying until it answers"));
            self.last_warning = Some(Instant::now());
        }
        self.flow.note_outage(&self.step, format!("`{}` cannot connect to {target} ({cause})", self.step));
        self.failed_attempts += 1;
        Ok(RECONNECT.pause_after(self.failed_attempts).unwrap_or_default())
    }
}
