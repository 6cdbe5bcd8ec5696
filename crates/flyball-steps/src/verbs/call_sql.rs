use std::sync::Arc;

use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind, Work};
use flyball_json::Value;
use flyball_sql::Session;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::calls::Destination;
use crate::context::Context;
use crate::settings::{AnyTree, ListSetting, Template};
use crate::sql::{DatabaseSetting, query_text};

/// More would only wait for a connection.
const MAX_IN_FLIGHT: usize = 256;

/// Runs a statement for each message. The result is a list of rows. See [SQL](sql.md#statements).
#[derive(Deserialize, JsonSchema)]
pub(super) struct CallSql {
    /// The statement, with `$1`, `$2`… for its values.
    #[schemars(with = "String")]
    query: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`. Default: that of the transaction around the step.
    database: Option<Template>,
    /// Gives the list of values, as in `'[.id, .total]'`.
    #[serde(rename = "args")]
    #[schemars(with = "Option<crate::settings::Expression>")]
    _args: Option<AnyTree>,
    /// The field of the message that gets the result. Default: the result replaces the message.
    into: Option<String>,
}

struct Querying {
    query: Arc<str>,
    database: DatabaseSetting,
    args: Option<ListSetting>,
    into: Option<String>,
    most_bytes: usize,
    may_be_survived: bool,
}

impl Verb for CallSql {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        Ok(Work::Async(Box::new(Querying {
            query: query_text(&self.query, context)?.into(),
            database: DatabaseSetting::compile(self.database, context)?,
            args: context.settings.get("args").map(|node| context.compiler.list("args", node)).transpose()?,
            into: self.into,
            most_bytes: context.services.limits.response(),
            may_be_survived: context.may_survive_failure(),
        })))
    }
}

impl AsyncOperator for Querying {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let destination = Destination::new(self.into.as_deref(), message.value())?;
        let args =
            self.args.as_ref().map(|args| args.items(message, &**origin)).transpose()?.unwrap_or_default();
        let (query, most_bytes, is_guarded) = (self.query.clone(), self.most_bytes, self.may_be_survived);
        let statement = move |session: Session| {
            let (session, query, args) =
                (if is_guarded { session.guarded() } else { session }, query.clone(), args.to_vec());
            async move { session.query(&query, args, most_bytes).await }
        };
        let rows = self
            .database
            .target(message, &**origin)?
            .run(statement, (message.clone(), origin.clone(), call_context.clone()));
        Ok(Box::pin(async move { Ok(destination.fill(Value::Array(rows.await?.into_iter().collect()))) }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, most: MAX_IN_FLIGHT }
    }
}
