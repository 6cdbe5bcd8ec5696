//! Whether and when a failed attempt is made again.

use std::borrow::Cow;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::time::Duration;

use flyball_engine::{Message, MessageError, Origin, Retryability};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use serde::Deserialize;

use crate::settings::{self, Compiled, Compiler, Expression};

const DEFAULT_ATTEMPTS: u32 = 3;
const DEFAULT_DELAY: Duration = Duration::from_millis(100);
const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(30);
const UNASKED_ATTEMPTS: u32 = 8;

#[derive(Deserialize, schemars::JsonSchema)]
pub(crate) struct RetrySettings {
    /// With the first try.
    attempts: Option<NonZeroU32>,
    /// The first wait. Each is about twice the last.
    delay: Option<settings::Duration>,
    /// The longest wait.
    max_delay: Option<settings::Duration>,
    /// Which errors are retried. Default: those that may pass.
    when: Option<Expression>,
}

pub(crate) struct Retry {
    attempts: u32,
    delay: Duration,
    max_delay: Option<Duration>,
    when: Option<Compiled>,
}

impl RetrySettings {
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
    /// For refusals that the search for the best level has caused, and for a database that has gone away.
    pub const UNASKED: Self = Self::new(UNASKED_ATTEMPTS, DEFAULT_DELAY, DEFAULT_MAX_DELAY);

    /// Tuning finds a service's limit by passing it. That must not cost a message, and a refused call is safe to
    /// make again.
    pub fn is_refusal(failure: &MessageError) -> bool {
        failure.retryability() == Retryability::Overloaded && matches!(failure.status(), 429 | 503)
    }

    pub const fn new(attempts: u32, delay: Duration, max_delay: Duration) -> Self {
        Self { attempts, delay, max_delay: Some(max_delay), when: None }
    }

    /// The wait before the next attempt, whatever the failure, if `made` are not yet all.
    pub fn pause_after(&self, made: u32) -> Option<Duration> {
        (made < self.attempts).then(|| self.pause(made))
    }

    /// The wait before the next attempt, if there is to be one after `made` have failed.
    pub fn backoff(
        &self,
        made: u32,
        failure: &MessageError,
        step: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Option<Duration>, MessageError> {
        if made >= self.attempts || !self.covers(failure, step, message, origin)? {
            return Ok(None);
        }
        Ok(Some(self.pause(made).max(failure.retry_after().unwrap_or_default())))
    }

    fn pause(&self, made: u32) -> Duration {
        // Jitter keeps messages that failed together from coming back together.
        let seconds =
            self.delay.as_secs_f64() * 2_f64.powi(made.min(64) as i32 - 1) * (1.0 + fastrand::f64() / 2.0);
        let longest = self.max_delay.unwrap_or(DEFAULT_MAX_DELAY.max(self.delay));
        Duration::from_secs_f64(seconds.min(longest.as_secs_f64()))
    }

    fn covers(
        &self,
        failure: &MessageError,
        step: &str,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<bool, MessageError> {
        let Some(when) = &self.when else { return Ok(failure.retryability() != Retryability::Permanent) };
        // It sees the failed message as an `error` port would, with the fields of its error at the top too.
        let mut letter = failure.letter(step, message, origin);
        if let Some(Value::Object(error)) = letter.get(&"error".into()).cloned() {
            error.iter().for_each(|(key, value)| letter.insert(key.clone(), value.clone()));
        }
        let mut holds = false;
        when.each(Cow::Owned(letter.into()), message, origin, &mut |result| {
            holds |= result.is_truthy();
            ControlFlow::Continue(())
        })
        .map_err(|mistake| {
            failure.clone().with_context(format_args!("; and `retry.when` failed: {mistake}"))
        })?;
        Ok(holds)
    }
}
