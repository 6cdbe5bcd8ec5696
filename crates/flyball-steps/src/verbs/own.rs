//! The verbs that a Rust program adds.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flyball_engine::{
    AsyncOperator, CallContext, CallFuture, Message, MessageError, OperatorContext, Origin, Retryability,
    Transform, WaitKind, Work,
};
use flyball_json::Value;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::calls::{Destination, Network};
use crate::context::Context;

/// As many threads as the network lends to work that blocks.
const MAX_BLOCKED: usize = 512;

type Function = dyn Fn(&Value) -> Result<Value, String> + Send + Sync;

/// A function that a flow can use as a verb.
#[derive(Clone)]
pub struct OwnVerb {
    /// What the flow calls it.
    pub name: &'static str,
    /// Whether it may wait, and so needs a thread that is not the pool's.
    pub blocks: bool,
    /// Gives the result for a message.
    pub function: Arc<Function>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Settings {
    into: Option<String>,
}

#[derive(Clone)]
struct Calling {
    verb: OwnVerb,
    into: Option<Arc<str>>,
    network: Network,
}

pub(super) fn build(name: &str, context: &mut Context) -> Result<Work, ConfigError> {
    let Settings { into } = context.settings.read(&format!("`{name}`"), &context.compiler)?;
    let verb = context
        .own_verbs
        .iter()
        .find(|verb| verb.name == name)
        .expect("its name has been found there")
        .clone();
    let calling =
        Box::new(Calling { verb, into: into.map(Into::into), network: context.services.network.clone() });
    Ok(if calling.verb.blocks || context.policy.needs_waiter() {
        Work::Async(calling)
    } else {
        Work::Transform(calling)
    })
}

impl Calling {
    fn results(&self, message: &Value) -> Result<Vec<Value>, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message)?;
        match catch_unwind(AssertUnwindSafe(|| (self.verb.function)(message))) {
            Ok(Ok(result)) => Ok(destination.fill(result)),
            Ok(Err(reason)) => {
                Err(MessageError::new("step", 500, reason).with_retryability(Retryability::Transient, None))
            }
            Err(_) => {
                Err(MessageError::new("runtime", 500, format_args!("`{}` has panicked", self.verb.name)))
            }
        }
    }
}

impl Transform for Calling {
    fn apply(&self, turn: &mut OperatorContext<'_>) {
        turn.replace_each(|message, _| self.results(message.value()));
    }
}

impl AsyncOperator for Calling {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let (this, message, claim) = (self.clone(), message.value().clone(), call_context.claim());
        Ok(Box::pin(async move {
            if !this.verb.blocks {
                return this.results(&message);
            }
            let call = this.network.clone().handle()?.spawn_blocking(move || {
                // A timeout cannot stop the function, so its locks stay held until it returns.
                let _claim = claim;
                this.results(&message)
            });
            call.await.unwrap_or_else(|error| Err(MessageError::new("runtime", 500, error)))
        }))
    }

    fn wait(&self) -> WaitKind {
        if self.verb.blocks {
            WaitKind::Call { has_effects: true, most: MAX_BLOCKED }
        } else {
            WaitKind::Time
        }
    }
}
