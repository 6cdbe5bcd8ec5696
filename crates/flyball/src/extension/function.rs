//! A function as a verb.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flyball_component::{BuildContext, Built, Destination, Network, Role, Verb};
use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, OperatorContext, Origin, Retryability,
    Transform, WaitKind,
};
use flyball_json::Value;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Error;
use super::convert::{from_value, to_value};

/// As many threads as the network lends to work that blocks.
const MAX_BLOCKED: usize = 512;

type Function = dyn Fn(&Value) -> Result<Value, Error> + Send + Sync;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

#[derive(Clone)]
struct FunctionStep {
    name: &'static str,
    /// Whether it may wait, and so needs a thread that is not the pool's.
    blocks: bool,
    function: Arc<Function>,
    into: Option<Arc<str>>,
    network: Network,
}

pub(crate) fn function_verb<I: DeserializeOwned, O: Serialize, E: Display>(
    name: &'static str,
    blocks: bool,
    function: impl Fn(I) -> Result<O, E> + Send + Sync + 'static,
) -> Verb {
    let function: Arc<Function> = Arc::new(move |message| {
        to_value(name, &function(from_value(name, message)?).map_err(Error::transient)?)
    });
    Verb::new::<Settings>(name, Role::Operator, move |context: &BuildContext<'_>| {
        let Settings { into } = context.read_settings()?;
        let network = context.services().network.clone();
        let step =
            FunctionStep { name, blocks, function: function.clone(), into: into.map(Into::into), network };
        Ok(if blocks || context.policy.needs_async() {
            Built::async_operator(step)
        } else {
            Built::transform(step)
        })
    })
}

impl FunctionStep {
    fn results(&self, message: &Value) -> Result<Vec<Value>, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message)?;
        match catch_unwind(AssertUnwindSafe(|| (self.function)(message))) {
            Ok(Ok(result)) => Ok(destination.fill(result)),
            Ok(Err(error)) => {
                Err(MessageError::new("step", 500, error).with_retryability(Retryability::Transient, None))
            }
            Err(_) => Err(MessageError::new("runtime", 500, format_args!("`{}` has panicked", self.name))),
        }
    }
}

impl Transform for FunctionStep {
    fn apply(&self, input: &mut OperatorContext<'_>) {
        input.replace_each(|message, _| self.results(message.value()));
    }
}

impl AsyncOperator for FunctionStep {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let step = self.clone();
        let message = message.value().clone();
        let locks = call_context.claim();
        Ok(Box::pin(async move {
            if !step.blocks {
                return step.results(&message);
            }
            let call = step.network.clone().handle()?.spawn_blocking(move || {
                // A timeout cannot stop the function, so its locks stay held until it returns.
                let _locks = locks;
                step.results(&message)
            });
            call.await.unwrap_or_else(|error| Err(MessageError::new("runtime", 500, error)))
        }))
    }

    fn wait(&self) -> WaitKind {
        if self.blocks {
            WaitKind::Call { has_effects: true, max_concurrency: MAX_BLOCKED }
        } else {
            WaitKind::Time
        }
    }
}
