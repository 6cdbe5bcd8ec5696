use std::borrow::Cow;
use std::ops::ControlFlow;
use std::sync::Arc;

use flyball_component::settings::{Compiled, Expression};
use flyball_component::{BuildContext, Built, Component};
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, OperatorContext, Origin, Transform,
};
use flyball_json::Projection;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

/// Takes an expression, and sends each of its results as a message: none, one or many. If it fails for a
/// message, none of the results for that message are sent.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Map(Expression);

struct MapStep(Compiled);

impl Component for Map {
    const NAME: &str = "map";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let step = MapStep(context.compiler.expression(&self.0)?);
        Ok(if context.policy.needs_async() { Built::async_operator(step) } else { Built::transform(step) })
    }
}

impl AsyncOperator for MapStep {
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

impl Transform for MapStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        if self.0.is_single() {
            return self.0.replace_each(input);
        }
        let mut results = Vec::new();
        while let Some(mut message) = input.take() {
            results.clear();
            let outcome =
                self.0.each(Cow::Owned(message.release()), &message, input.origin(), &mut |result| {
                    results.push(result);
                    ControlFlow::Continue(())
                });
            match outcome {
                Ok(allocated) => {
                    input.charge(allocated);
                    for (position, result) in results.drain(..).enumerate() {
                        input.send(0, message.result(position, result));
                    }
                }
                Err(error) => input.fail(&message, error),
            }
        }
    }

    fn needs(&self, _downstream: &Projection) -> Projection {
        self.0.needs()
    }
}
