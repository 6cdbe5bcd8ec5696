//! Retries and timeouts: whether and when a failed attempt is made again, and how long one may take.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::time::Duration;

use flyball_engine::{Message, MessageError, Origin, Retryability, Verdict};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use serde::Deserialize;

use crate::network::Network;
use crate::settings::{self, Compiled, Compiler, Expression};

const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_DELAY: Duration = Duration::from_millis(100);
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(30);
const AUTOMATIC_ATTEMPTS: u32 = 8;

/// The pauses before the attempts that tuning grants. It decides how many there are.
const EXTRA: Retry = Retry::new(u32::MAX, DEFAULT_DELAY, Duration::from_secs(4));
const VERDICT_INTERVAL: Duration = Duration::from_millis(10);

/// What a call knows of the latest round of its `repeat` that the result does not show. It is kept in the
/// [`RepeatState`](flyball_engine::RepeatState).
#[derive(Clone, Copy, Default, PartialEq)]
pub enum LatestRound {
    /// Nothing.
    #[default]
    Unknown,
    /// It has asked and got the same as the round before, apart from headers such as `Date`.
    Repeated,
    /// The server is still at work, and expects to be asked again.
    Pending,
}

/// A step's key `retry`.
#[derive(Deserialize, schemars::JsonSchema)]
pub struct RetrySettings {
    /// With the first try.
    attempts: Option<NonZeroU32>,
    /// The first wait. Each is about twice the last.
    delay: Option<settings::Duration>,
    /// The longest wait.
    max_delay: Option<settings::Duration>,
    /// Which errors are retried. Default: those that may pass.
    when: Option<Expression>,
}

/// A retry policy with exponential back-off.
pub struct Retry {
    attempts: u32,
    delay: Duration,
    max_delay: Option<Duration>,
    when: Option<Compiled>,
}

impl RetrySettings {
    /// Checks and compiles them.
    pub fn compile(self, compiler: &Compiler) -> Result<Retry, ConfigError> {
        Ok(Retry {
            attempts: self.attempts.map_or(DEFAULT_ATTEMPTS, NonZeroU32::get),
            delay: self.delay.map_or(DEFAULT_DELAY, |delay| delay.0),
            max_delay: self.max_delay.map(|delay| delay.0),
            when: self.when.map(|when| compiler.condition(&when)).transpose()?,
        })
    }
}

impl Retry {
    /// For a database that has gone away.
    pub const AUTOMATIC: Self = Self::new(AUTOMATIC_ATTEMPTS, DEFAULT_DELAY, DEFAULT_MAX_DELAY);

    /// A policy for all errors that may pass. `attempts` includes the first.
    pub const fn new(attempts: u32, delay: Duration, max_delay: Duration) -> Self {
        Self { attempts, delay, max_delay: Some(max_delay), when: None }
    }

    /// The wait before the next attempt, whatever the failure, if `attempts_made` are not yet all.
    pub fn pause_after(&self, attempts_made: u32) -> Option<Duration> {
        (attempts_made < self.attempts).then(|| self.pause(attempts_made))
    }

    /// The wait before the next attempt, if there is to be one after `attempts_made` have failed.
    pub fn backoff(
        &self,
        attempts_made: u32,
        failure: &MessageError,
        step: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Option<Duration>, MessageError> {
        if attempts_made >= self.attempts || !self.applies_to(failure, step, message, origin)? {
            return Ok(None);
        }
        Ok(Some(self.pause_for(attempts_made, failure)))
    }

    fn pause_for(&self, attempts_made: u32, failure: &MessageError) -> Duration {
        self.pause(attempts_made).max(failure.retry_after().unwrap_or_default())
    }

    fn pause(&self, attempts_made: u32) -> Duration {
        // Jitter keeps messages that failed together from coming back together.
        let seconds = self.delay.as_secs_f64()
            * 2_f64.powi(attempts_made.min(64) as i32 - 1)
            * (1.0 + fastrand::f64() / 2.0);
        let max_delay = self.max_delay.unwrap_or(DEFAULT_MAX_DELAY.max(self.delay));
        Duration::from_secs_f64(seconds.min(max_delay.as_secs_f64()))
    }

    fn applies_to(
        &self,
        failure: &MessageError,
        step: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<bool, MessageError> {
        let Some(when) = &self.when else { return Ok(failure.retryability() != Retryability::Permanent) };
        // It sees the failed message as an `error` port would, with the fields of its error at the top too.
        let mut letter = failure.dead_letter(step, message, origin);
        if let Some(Value::Object(error)) = letter.get(&"error".into()).cloned() {
            error.iter().for_each(|(key, value)| letter.insert(key.clone(), value.clone()));
        }
        let mut holds = false;
        when.each(Cow::Owned(letter.into()), message, origin, &mut |result| {
            holds |= result.is_truthy();
            ControlFlow::Continue(())
        })
        .map_err(|error| failure.clone().with_context(format_args!("; and `retry.when` failed: {error}")))?;
        Ok(holds)
    }
}

/// The wait before an extra attempt, if `judge` finds that tuning has caused `failure`. `sleep` waits on the caller's clock.
pub async fn extra_backoff<S: Future>(
    failure: &MessageError,
    mut judge: impl FnMut() -> Verdict,
    sleep: impl Fn(Duration) -> S,
) -> Option<Duration> {
    loop {
        match judge() {
            Verdict::Granted(number) => return Some(EXTRA.pause_for(number, failure)),
            Verdict::Denied => return None,
            Verdict::Undecided => drop(sleep(VERDICT_INTERVAL).await),
        }
    }
}

/// The error of a message that has had all its `attempts`.
pub fn final_error(error: MessageError, attempts: u32) -> MessageError {
    if attempts > 1 { error.with_context(format_args!(" (after {attempts} attempts)")) } else { error }
}

/// Fails `attempt` if it takes longer than `timeout`.
pub async fn with_timeout<T>(
    timeout: Option<Duration>,
    attempt: impl Future<Output = Result<T, MessageError>>,
    network: &Network,
) -> Result<T, MessageError> {
    let Some(timeout) = timeout else { return attempt.await };
    // Unlike a task on the delayed queue, this timer is gone as soon as the attempt ends.
    let limited = {
        let _runtime = network.handle()?.enter();
        Box::pin(tokio::time::timeout(timeout, attempt))
    };
    limited.await.unwrap_or_else(|_| Err(timed_out(timeout)))
}

/// The error of an attempt that has passed its step's `timeout`.
pub fn timed_out(timeout: Duration) -> MessageError {
    let reason = format_args!("no result within {timeout:?}; `timeout` sets this limit");
    MessageError::new("timeout", 408, reason).with_retryability(Retryability::Overloaded, None)
}

/// Whether a call that was answered with this HTTP status might succeed later.
pub fn retryability_of_status(status: u16) -> Retryability {
    match status {
        408 | 429 | 503 | 504 => Retryability::Overloaded,
        500.. => Retryability::Transient,
        _ => Retryability::Permanent,
    }
}
