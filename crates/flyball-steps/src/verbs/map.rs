use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, OperatorContext, Origin, Transform, Work,
};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::{Compiled, Expression};

/// Takes an expression, and sends each of its results as a message: none, one or many. If it fails for a
/// message, none of the results for that message are sent.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Map(Expression);

struct Mapping(Compiled);

impl Verb for Map {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let mapping = Box::new(Mapping(context.compiler.expression(&self.0)?));
        Ok(if context.policy.needs_waiter() { Work::Async(mapping) } else { Work::Transform(mapping) })
    }
}

impl AsyncOperator for Mapping {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        _attendant: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let mut results = Vec::new();
        self.0.each(Cow::Borrowed(message.value()), message, &**origin, &mut |result| {
            results.push(result);
            ControlFlow::Continue(())
        })?;
        Ok(Box::pin(std::future::ready(Ok(results))))
    }
}

impl Transform for Mapping {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        let mut results = Vec::new();
        while let Some(mut message) = turn.take() {
            results.clear();
            let outcome =
                self.0.each(Cow::Owned(message.release()), &message, turn.origin(), &mut |result| {
                    results.push(result);
                    ControlFlow::Continue(())
                });
            match outcome {
                Ok(allocated) => {
                    turn.charge(allocated);
                    for (position, result) in results.drain(..).enumerate() {
                        turn.send(0, message.result(position, result));
                    }
                }
                Err(failure) => turn.fail(&message, failure),
            }
        }
    }

    fn needs(&self, _downstream: &Projection) -> Projection {
        self.0.needs()
    }
}
