//! The keys `retry`, `timeout` and `repeat`, around any step that waits.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use flyball_component::retry::{Retry, extra_backoff, final_error, timed_out, with_timeout};
use flyball_component::settings::{Compiled, Expression};
use flyball_component::sink::{ConnectionError, Outage};
use flyball_component::{BuildContext, Network};
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, ExtraAttempts, Message, MessageError, Origin, Retryability,
    WaitKind,
};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use futures_util::future::{Either, select};
use parking_lot::Mutex;

use super::loops::LoopCheck;

struct WithAttempts(Arc<Attempts>);

struct Attempts {
    inner: Box<dyn AsyncOperator>,
    step: String,
    retry: Option<Arc<Retry>>,
    /// Present if a service that is down is waited for.
    outage: Option<Mutex<Outage>>,
    timeout: Option<Duration>,
    repeat: Option<Compiled>,
    loop_check: Option<LoopCheck>,
    /// What keeps the time limit. None in a simulation.
    network: Option<Network>,
}

/// A call is wrapped even without these keys, because tuning learns from its attempts. A step that
/// `is_buffered` waits out an outage, unless its `retry` decides.
pub(crate) fn with_attempts(
    inner: Box<dyn AsyncOperator>,
    repeat_key: Option<&Expression>,
    is_buffered: bool,
    context: &BuildContext<'_>,
) -> Result<Box<dyn AsyncOperator>, ConfigError> {
    let repeat = repeat_key.map(|key| context.compiler.expression(key)).transpose()?;
    let loop_check = repeat_key.zip(repeat.as_ref()).and_then(|(key, repeat)| {
        LoopCheck::new(key.text(), repeat.is_constant(), inner.wait(), context.log())
    });
    let retry = context.policy.retry.clone();
    let timeout = context.policy.timeout;
    let has_keys = retry.is_some() || timeout.is_some() || repeat.is_some();
    if !has_keys && matches!(inner.wait(), WaitKind::Time | WaitKind::Sequential) {
        return Ok(inner);
    }
    let services = context.services();
    let network = (!services.clock.is_simulated()).then(|| services.network.clone());
    Ok(Box::new(WithAttempts(Arc::new(Attempts {
        inner,
        step: context.step.into(),
        outage: (is_buffered && retry.is_none()).then(|| Mutex::new(Outage::new("its service", context))),
        retry,
        timeout,
        repeat,
        loop_check,
        network,
    }))))
}

impl AsyncOperator for WithAttempts {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        Ok(Box::pin(self.0.clone().run(message.clone(), origin.clone(), call_context.clone())))
    }

    fn wait(&self) -> WaitKind {
        self.0.inner.wait()
    }

    fn repeats(&self) -> bool {
        self.0.repeat.is_some()
    }

    fn next_input(&self, result: &Message, origin: &dyn Origin) -> Result<Option<Value>, MessageError> {
        let Some(repeat) = &self.0.repeat else { return Ok(None) };
        let mut next = None;
        repeat.each(Cow::Borrowed(result.value()), result, origin, &mut |value| {
            next = Some(value);
            ControlFlow::Break(())
        })?;
        Ok(next.filter(|next| !matches!(next, Value::Null)))
    }
}

impl Attempts {
    fn is_loop(&self, message: &Message, results: &[Value], call_context: &CallContext) -> bool {
        let check = self.loop_check.as_ref().zip(call_context.repeat_state());
        check.is_some_and(|(check, state)| check.is_loop(state, message.value(), results))
    }

    /// The wait before the next attempt, if `error` says that the service is down and that is waited out.
    fn pause_for_outage(&self, error: &MessageError) -> Option<Duration> {
        let is_down = matches!(
            (error.kind(), error.status()),
            ("connection" | "timeout", _) | ("http", 408 | 429 | 502..=504)
        );
        let outage =
            self.outage.as_ref().filter(|_| is_down && error.retryability() != Retryability::Permanent)?;
        let pause = outage.lock().pause_after(ConnectionError::transient(error)).ok()?;
        Some(pause.max(error.retry_after().unwrap_or_default()))
    }

    async fn limited(
        &self,
        attempt: CallFuture,
        call_context: &CallContext,
    ) -> Result<Vec<Value>, MessageError> {
        match (&self.network, self.timeout) {
            (Some(network), timeout) => with_timeout(timeout, attempt, network).await,
            (None, None) => attempt.await,
            (None, Some(timeout)) => match select(attempt, Box::pin(call_context.sleep(timeout))).await {
                Either::Left((result, _)) => result,
                Either::Right(_) => Err(timed_out(timeout)),
            },
        }
    }

    async fn run(
        self: Arc<Self>,
        message: Message,
        origin: Arc<dyn Origin>,
        call_context: CallContext,
    ) -> Result<Vec<Value>, MessageError> {
        let tuning = call_context.tuning();
        let wait = self.inner.wait();
        // A scope may have had effects before its call was refused.
        let is_call = matches!(wait, WaitKind::Call { .. });
        let mut extra = ExtraAttempts::new(wait.has_effects(), self.retry.is_some());
        let mut attempts = 0;
        loop {
            if is_call && let Some(wait) = tuning.reserve_turn() {
                call_context.sleep(wait).await;
            }
            attempts += 1;
            let started = call_context.now();
            let result = match self.inner.start(&message, &origin, &call_context) {
                Ok(attempt) => call_context.attempt(self.limited(attempt, &call_context)).await,
                Err(error) => Err(error),
            };
            if let Some(outage) = self.outage.as_ref().filter(|_| result.is_ok()) {
                outage.lock().end();
            }
            let error = match result {
                Ok(results) if self.is_loop(&message, &results, &call_context) => return Ok(Vec::new()),
                Ok(results) => return Ok(results),
                Err(error) => error,
            };
            let mut pause = match &self.retry {
                Some(retry) => retry.backoff(attempts, &error, &self.step, &message, &*origin)?,
                None => self.pause_for_outage(&error),
            };
            let needs_extra = is_call && pause.is_none();
            // These waits are boxed, so that the many calls that do not fail carry no room for them.
            if needs_extra {
                let judge = || tuning.judge(&mut extra, &error, started);
                pause = Box::pin(extra_backoff(&error, judge, |wait| call_context.sleep(wait))).await;
            }
            match pause {
                Some(pause) if needs_extra || (is_call && error.is_refusal()) => {
                    Box::pin(call_context.back_off(pause)).await
                }
                Some(pause) => call_context.sleep(pause).await,
                None => return Err(final_error(error, attempts)),
            }
        }
    }
}
