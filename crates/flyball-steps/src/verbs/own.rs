//! The verbs that a Rust program adds.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use flyball_engine::{
    Attendant, Failure, Message, Origin, Outlook, Pending, Transform, Turn, Wait, Waiter, Work,
};
use flyball_json::Value;
use flyball_yaml::Mistake;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::calls::{Destination, Network};
use crate::context::Context;

/// As many threads as the network lends to work that blocks.
const MOST_BLOCKED: usize = 512;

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

pub(super) fn build(name: &str, context: &mut Context) -> Result<Work, Mistake> {
    let Settings { into } = context.settings.read(&format!("`{name}`"), &context.compiler)?;
    let verb = context
        .own_verbs
        .iter()
        .find(|verb| verb.name == name)
        .expect("its name has been found there")
        .clone();
    let calling =
        Box::new(Calling { verb, into: into.map(Into::into), network: context.facilities.network.clone() });
    Ok(if calling.verb.blocks || context.policy.needs_waiter() {
        Work::Waiter(calling)
    } else {
        Work::Transform(calling)
    })
}

impl Calling {
    fn results(&self, message: &Value) -> Result<Vec<Value>, Failure> {
        let destination = Destination::new(self.into.as_deref(), message)?;
        match catch_unwind(AssertUnwindSafe(|| (self.verb.function)(message))) {
            Ok(Ok(result)) => Ok(destination.fill(result)),
            Ok(Err(reason)) => Err(Failure::new("step", 500, reason).with_outlook(Outlook::Passing, None)),
            Err(_) => Err(Failure::new("runtime", 500, format_args!("`{}` has panicked", self.verb.name))),
        }
    }
}

impl Transform for Calling {
    fn apply(&self, turn: &mut Turn<'_>) {
        turn.replace_each(|message, _| self.results(message.value()));
    }
}

impl Waiter for Calling {
    fn start(
        &self,
        message: &Message,
        _origin: &Arc<dyn Origin>,
        attendant: &Attendant,
    ) -> Result<Pending, Failure> {
        let (this, message, claim) = (self.clone(), message.value().clone(), attendant.claim());
        Ok(Box::pin(async move {
            if !this.verb.blocks {
                return this.results(&message);
            }
            let call = this.network.clone().handle()?.spawn_blocking(move || {
                // A timeout cannot stop the function, so its locks stay held until it returns.
                let _claim = claim;
                this.results(&message)
            });
            call.await.unwrap_or_else(|error| Err(Failure::new("runtime", 500, error)))
        }))
    }

    fn wait(&self) -> Wait {
        if self.verb.blocks { Wait::Call { has_effects: true, most: MOST_BLOCKED } } else { Wait::Time }
    }
}
