//! The keys `retry`, `timeout`, `repeat` and `once`, around any step that waits.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, LockNames, Message, MessageError, Origin, Retryability, WaitKind,
};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use futures_util::future::{Either, select};

use super::retry::Retry;
use super::{Network, RetrySettings, once};
use crate::context::Context;
use crate::settings::{Compiled, Expression};

/// What a step's keys say.
#[derive(Default)]
pub(crate) struct Policy {
    pub retry: Option<RetrySettings>,
    pub timeout: Option<Duration>,
    pub repeat: Option<Expression>,
    pub once: Option<Expression>,
}

struct Guided(Arc<Guide>);

struct Guide {
    waiter: Box<dyn AsyncOperator>,
    step: String,
    retry: Option<Retry>,
    timeout: Option<Duration>,
    repeat: Option<Compiled>,
    /// What keeps the time limit. None in a simulation.
    network: Option<Network>,
}

impl Policy {
    pub fn first_key(&self) -> Option<&'static str> {
        let Self { retry, timeout, repeat, once } = self;
        let keys = [
            ("retry", retry.is_some()),
            ("timeout", timeout.is_some()),
            ("repeat", repeat.is_some()),
            ("once", once.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_given)| is_given.then_some(key))
    }

    /// Whether a verb that can do without being a waiter has to be one.
    pub fn needs_waiter(&self) -> bool {
        self.retry.is_some() || self.repeat.is_some() || self.once.is_some()
    }

    /// `once` adds to the step's `locks`.
    pub fn around(
        mut self,
        waiter: Box<dyn AsyncOperator>,
        locks: &mut Option<Box<dyn LockNames>>,
        context: &Context,
    ) -> Result<Box<dyn AsyncOperator>, ConfigError> {
        if let Some(key) = self.once.take() {
            return once::around(self.around(waiter, locks, context)?, locks, &key, context);
        }
        if self.first_key().is_none() && matches!(waiter.wait(), WaitKind::Time | WaitKind::Turn) {
            return Ok(waiter);
        }
        Ok(Box::new(Guided(Arc::new(Guide {
            waiter,
            step: context.step.clone(),
            retry: self.retry.map(|retry| retry.compile(&context.compiler)).transpose()?,
            timeout: self.timeout,
            repeat: self.repeat.map(|repeat| context.compiler.expression(&repeat)).transpose()?,
            network: context.services.clock.0.is_none().then(|| context.services.network.clone()),
        }))))
    }
}

impl AsyncOperator for Guided {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        Ok(Box::pin(self.0.clone().attend(message.clone(), origin.clone(), call_context.clone())))
    }

    fn wait(&self) -> WaitKind {
        self.0.waiter.wait()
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

impl Guide {
    async fn limited(
        &self,
        attempt: CallFuture,
        call_context: &CallContext,
    ) -> Result<Vec<Value>, MessageError> {
        match (&self.network, self.timeout) {
            (Some(network), limit) => within(limit, attempt, network).await,
            (None, None) => attempt.await,
            (None, Some(limit)) => match select(attempt, Box::pin(call_context.sleep(limit))).await {
                Either::Left((result, _)) => result,
                Either::Right(_) => Err(too_late(limit)),
            },
        }
    }

    async fn attend(
        self: Arc<Self>,
        message: Message,
        origin: Arc<dyn Origin>,
        call_context: CallContext,
    ) -> Result<Vec<Value>, MessageError> {
        let (mut made, mut was_probe) = (0, false);
        loop {
            // A scope may have had effects before its call was refused.
            was_probe |= call_context.is_probing() && matches!(self.waiter.wait(), WaitKind::Call { .. });
            made += 1;
            let attempt = match self.waiter.start(&message, &origin, &call_context) {
                Ok(pending) => call_context.attempt(self.limited(pending, &call_context)).await,
                Err(failure) => Err(failure),
            };
            let failure = match attempt {
                Ok(results) => return Ok(results),
                Err(failure) => failure,
            };
            let is_own_doing = was_probe && Retry::is_refusal(&failure);
            let retry = self.retry.as_ref().or(is_own_doing.then_some(const { &Retry::UNASKED }));
            match retry
                .map(|retry| retry.backoff(made, &failure, &self.step, &message, &*origin))
                .transpose()?
                .flatten()
            {
                Some(wait) => call_context.sleep(wait).await,
                None if made > 1 => {
                    return Err(failure.with_context(format_args!(" (after {made} attempts)")));
                }
                None => return Err(failure),
            }
        }
    }
}

/// Fails `attempt` if it takes longer than `limit`.
pub(crate) async fn within<T>(
    limit: Option<Duration>,
    attempt: impl Future<Output = Result<T, MessageError>>,
    network: &Network,
) -> Result<T, MessageError> {
    let Some(limit) = limit else { return attempt.await };
    // Unlike a task on the delayed queue, this timer is gone as soon as the attempt ends.
    let limited = {
        let _context = network.handle()?.enter();
        Box::pin(tokio::time::timeout(limit, attempt))
    };
    limited.await.unwrap_or_else(|_| Err(too_late(limit)))
}

fn too_late(limit: Duration) -> MessageError {
    let reason = format_args!("no result within {limit:?}; `timeout` sets this limit");
    MessageError::new("timeout", 408, reason).with_retryability(Retryability::Overloaded, None)
}
