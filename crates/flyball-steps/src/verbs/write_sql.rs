use flyball_engine::Work;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Verb;
use crate::context::Context;
use crate::settings::{Expression, Template};
use crate::sql::{Batching, DatabaseSetting, Mapping};

/// Inserts rows into a table, in batches, and passes each message on once its rows are committed. See
/// [SQL](sql.md#writing).
#[derive(Deserialize, JsonSchema)]
pub(super) struct WriteSql {
    /// A table that exists, as `name` or `schema.name`.
    table: Template,
    /// `sqlite:PATH`, `postgres://…` or `mysql://…`. Default: that of the transaction around the step.
    database: Option<Template>,
    /// Gives a message's rows: objects whose keys are columns, or lists of them. Default: the message.
    rows: Option<Expression>,
    /// The columns of a unique key. A row whose key is already there updates that row.
    upsert_on: Option<Vec<String>>,
}

impl Verb for WriteSql {
    fn build(self, context: &mut Context) -> Result<Work, ConfigError> {
        let mapping = Mapping::new(
            DatabaseSetting::compile(self.database, context)?,
            context.compiler.pattern(&self.table.0)?,
            self.rows.map(|rows| context.compiler.expression(&rows)).transpose()?,
            self.upsert_on.unwrap_or_default(),
        );
        // These need each message to be written by itself.
        if context.nesting.is_in_transaction
            || context.rehearsal.is_some()
            || context.policy.once.is_some()
            || context.policy.repeat.is_some()
        {
            return Ok(Work::Async(Box::new(mapping)));
        }
        Ok(Work::Sink(None, Box::new(Batching::new(mapping, context)?)))
    }
}
