use std::path::PathBuf;
use std::sync::Arc;

use flyball_component::scope::{ScopeValues, TransactionRunner};
use flyball_component::settings::{AnyTree, Template};
use flyball_component::{BuildContext, Built, Component, InnerParams};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_json::Object;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// Runs steps for each message as one unit. The last of them gives the result, and a failure inside fails the
/// message. See [Fan-out](../how-to/fan-out.md#scopes).
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Scope {
    /// A flow without a source, relative to this file.
    file: Option<PathBuf>,
    /// The steps, in place of a `file`.
    #[schemars(with = "Option<Vec<String>>")]
    steps: Option<IgnoredAny>,
    /// A mapping of names to values, which the steps see as `$params`.
    #[serde(rename = "params")]
    _params: Option<AnyTree>,
    /// A database. The steps' SQL then runs in [one transaction](../how-to/sql.md#transactions).
    transaction: Option<Template>,
}

struct ScopeStep {
    params: InnerParams,
    transaction: Option<Box<dyn TransactionRunner>>,
}

impl Component for Scope {
    const NAME: &str = "scope";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let transaction =
            self.transaction.map(|database| transaction_runner(database, context)).transpose()?;
        if self.file.is_some() && self.steps.is_some() {
            return Err(context.error("steps", "a scope has either `file` or `steps`; remove one"));
        }
        let params = context.loader.inner_steps(self.file.as_deref(), transaction.is_some())?.params;
        // In a test, the steps inside call no database.
        let transaction = transaction.filter(|_| !context.flow.is_test);
        Ok(Built::async_operator(ScopeStep { params, transaction }))
    }
}

fn transaction_runner(
    database: Template,
    context: &BuildContext<'_>,
) -> Result<Box<dyn TransactionRunner>, ConfigError> {
    let missing =
        "this build leaves out transactions; build with the default features, or add `--features sql`";
    let build = context.flow.registry.transactions.ok_or_else(|| context.error("transaction", missing))?;
    build(database, context)
}

impl ScopeStep {
    fn params(
        &self,
        outer: Option<&ScopeValues>,
        message: &Message,
        origin: &dyn Origin,
    ) -> Result<Object, MessageError> {
        let mut params = self.params.fixed.clone();
        for name in &self.params.inherited {
            params.insert(
                name.clone(),
                outer.and_then(|outer| outer.params.get(name)).cloned().unwrap_or_default(),
            );
        }
        for (name, tree) in &self.params.varying {
            params.insert(name.clone(), tree.value(message, origin)?);
        }
        Ok(params)
    }
}

impl AsyncOperator for ScopeStep {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let outer = ScopeValues::of(&**origin);
        let params = self.params(outer, message, &**origin)?;
        let values = ScopeValues { params, transaction: outer.and_then(|outer| outer.transaction.clone()) };
        match &self.transaction {
            None => Ok(Box::pin(call_context.run_steps(message, &**origin, Some(Arc::new(values)), false))),
            Some(transaction) => transaction.run(values, message, origin, call_context),
        }
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Steps { has_effects: true, uses_pool: false, is_tuned: false }
    }
}
