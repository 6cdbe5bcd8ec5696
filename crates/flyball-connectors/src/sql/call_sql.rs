//! The verb `call_sql`.

use std::sync::Arc;

use flyball_component::settings::{AnyTree, Expression, ListSetting, Template};
use flyball_component::{BuildContext, Built, Component, Destination};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_json::{Array, Value};
use flyball_sql::Session;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::outage::OutagePolicy;
use super::settings::{DatabaseSetting, query_text};

/// More would only wait for a connection.
const MAX_IN_FLIGHT: usize = 256;

/// Runs a statement for each message. The result is a list of rows. See [SQL](../how-to/sql.md#statements).
#[derive(Deserialize, JsonSchema)]
pub(super) struct CallSql {
    /// The statement, with `$1`, `$2`… for its values.
    #[schemars(with = "String")]
    query: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`. Default: that of the transaction around the step.
    database: Option<Template>,
    /// Gives the list of values, as in `'[.id, .total]'`.
    #[serde(rename = "args")]
    #[schemars(with = "Option<Expression>")]
    _args: Option<AnyTree>,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

struct CallSqlOperator {
    query: Arc<str>,
    database: DatabaseSetting,
    outages: Option<Arc<OutagePolicy>>,
    args: Option<ListSetting>,
    into: Option<String>,
    max_result_bytes: usize,
    /// Whether a transaction has to stay usable after the statement has failed.
    may_survive_failure: bool,
}

impl Component for CallSql {
    const NAME: &'static str = "call_sql";

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let query = query_text(&self.query, context)?.into();
        let database = DatabaseSetting::compile(self.database, context)?;
        Ok(Built::async_operator(CallSqlOperator {
            query,
            outages: OutagePolicy::of_step(&database, context),
            database,
            args: context.settings.get("args").map(|node| context.compiler.list("args", node)).transpose()?,
            into: self.into,
            max_result_bytes: context.services().limits.response(),
            may_survive_failure: context.nesting.may_survive_failure,
        }))
    }

    fn error_type(status: u16) -> &'static str {
        super::error::error_type(status)
    }
}

impl AsyncOperator for CallSqlOperator {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let args = match &self.args {
            Some(args) => args.items(message, &**origin)?,
            None => Array::default(),
        };
        let query = self.query.clone();
        let max_bytes = self.max_result_bytes;
        let may_survive_failure = self.may_survive_failure;
        let statement = move |session: Session| {
            let session = if may_survive_failure { session.guarded() } else { session };
            let query = query.clone();
            let args = args.to_vec();
            async move { session.query(&query, args, max_bytes).await }
        };
        let target = self.database.target(message, &**origin)?;
        let running = target.run(
            statement,
            self.outages.clone(),
            message.clone(),
            origin.clone(),
            call_context.clone(),
        );
        Ok(Box::pin(async move {
            let rows = running.await?;
            Ok(destination.fill(Value::Array(rows.into_iter().collect())))
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, max_concurrency: MAX_IN_FLIGHT }
    }
}
