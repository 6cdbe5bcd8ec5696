use std::path::PathBuf;
use std::sync::Arc;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind, Work};
use flyball_json::Object;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Verb;
use crate::context::Context;
use crate::enclosed::Enclosed;
use crate::flow::Params;
use crate::settings::{AnyTree, Template};
use crate::sql::{DatabaseSetting, transact};

/// Runs steps for each message as one unit. The last of them gives the result, and a failure inside fails the
/// message. See [Fan-out](fan-out.md#scopes).
#[derive(Deserialize, JsonSchema)]
pub(super) struct Scope {
    /// A flow without a source, relative to this file.
    file: Option<PathBuf>,
    /// The steps, in place of a `file`.
    #[schemars(with = "Option<Vec<String>>")]
    steps: Option<IgnoredAny>,
    /// A mapping of names to values, which the steps see as `$params`.
    #[serde(rename = "params")]
    _params: Option<AnyTree>,
    /// A database. The steps' SQL then runs in [one transaction](sql.md#transactions).
    transaction: Option<Template>,
}

struct Scoping {
    params: Params,
    transaction: Option<DatabaseSetting>,
}

impl Verb for Scope {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let transaction =
            self.transaction.map(|database| DatabaseSetting::compile(Some(database), context)).transpose()?;
        let (graph, params) = match (self.file, self.steps) {
            (Some(file), None) => context.read_inner_file(&file, transaction.is_some())?,
            (None, _) => context.read_inner(transaction.is_some())?,
            _ => return Err(context.error("steps", "a scope has either `file` or `steps`; remove one")),
        };
        context.inner = Some(graph);
        // In a test, the steps inside call no database.
        let transaction = transaction.filter(|_| context.rehearsal.is_none());
        Ok(Work::Async(Box::new(Scoping { params, transaction })))
    }
}

impl Scoping {
    fn params(
        &self,
        outer: Option<&Enclosed>,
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

impl AsyncOperator for Scoping {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let outer = Enclosed::around(&**origin);
        let params = self.params(outer, message, &**origin)?;
        let enclosed = Enclosed { params, transaction: outer.and_then(|outer| outer.transaction.clone()) };
        Ok(match &self.transaction {
            None => Box::pin(call_context.run_steps(message, &**origin, Some(Arc::new(enclosed)), false)),
            Some(database) => {
                let target = database.target(message, &**origin)?;
                Box::pin(transact(target, enclosed, message.clone(), origin.clone(), call_context.clone()))
            }
        })
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Steps { has_effects: true, spreads: false }
    }
}
