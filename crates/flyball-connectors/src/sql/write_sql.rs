//! The verb `write_sql`.
//!
//! As a rule it is a batch sink: all that gathers during one commit goes into the next. Where each message needs an
//! outcome of its own before it goes on, as in a transaction, it writes one message at a time.

use std::num::NonZeroUsize;
use std::sync::Arc;

use flyball_component::settings::{Expression, Template};
use flyball_component::sink::{self, BatchSink, SinkOptions};
use flyball_component::{BuildContext, Built, Component, Role};
use flyball_engine::{AsyncOperator, CallContext, CallFuture, Message, MessageError, Origin, WaitKind};
use flyball_sql::Session;
use flyball_yaml::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::exactly_once::ExactlyOnceSink;
use super::outage::OutagePolicy;
use super::settings::DatabaseSetting;
use super::table::Tables;
use super::target::Target;

/// Each batch waits for the database's disk once, so it has to be long.
const MAX_LOCAL_BATCH_BYTES: usize = 8 << 20;
/// On a server it waits for four round trips too.
const MAX_BATCH_BYTES: usize = 16 << 20;
const MAX_BATCHES_IN_FLIGHT: usize = 8;
const MAX_MESSAGES_IN_FLIGHT: usize = 16;

/// Inserts rows into a table, in batches, and passes each message on once its rows are committed. See
/// [SQL](../how-to/sql.md#writing).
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
    /// The most messages in one commit. Default: it is [tuned](../reference/tuning.md#sinks).
    batch_size: Option<NonZeroUsize>,
    /// Whether, with `--state`, no crash can lose or double a row. See [Exactly once](../how-to/exactly-once.md).
    #[serde(default)]
    exactly_once: bool,
}

/// Writes each message by itself.
struct PerMessageWriter(Tables);

impl Component for WriteSql {
    const NAME: &'static str = "write_sql";
    const ROLE: Role = Role::Sink;

    fn build(self, context: &BuildContext<'_>) -> Result<Built, ConfigError> {
        let database = DatabaseSetting::compile(self.database, context)?;
        if self.exactly_once {
            check_exactly_once(&database, context)?;
        }
        let mut options = sink_options(&database, self.batch_size, self.upsert_on.is_some(), context);
        let outages = OutagePolicy::of_step(&database, context);
        let tables = Tables::new(
            database,
            outages,
            context.compiler.pattern(&self.table.0)?,
            self.rows.map(|rows| context.compiler.expression(&rows)).transpose()?,
            self.upsert_on.unwrap_or_default(),
        );
        let position = self.exactly_once.then(Arc::default);
        let is_per_message =
            context.nesting.is_in_transaction || context.flow.is_test || context.policy.is_per_message;
        let mut built = match position.clone().filter(|_| context.flow.state.has_store()) {
            _ if is_per_message => Built::async_operator(PerMessageWriter(tables)),
            Some(position) => {
                // Its transactions take turns at their row of `flyball_commits`.
                options.max_in_flight = 1;
                sink::build(ExactlyOnceSink::new(tables, position, context), options, context)
            }
            None => sink::build_routed(move |message, origin| tables.get(message, origin), options, context),
        };
        built.capabilities.appends = self.exactly_once;
        built.capabilities.exactly_once = position;
        Ok(built)
    }

    fn error_type(status: u16) -> &'static str {
        super::error::error_type(status)
    }
}

fn check_exactly_once(database: &DatabaseSetting, context: &BuildContext<'_>) -> Result<(), ConfigError> {
    let reason = if context.nesting.is_inner {
        "the steps inside a step run for one message, and cannot have `exactly_once`; move this step out"
    } else if !matches!(database, DatabaseSetting::Fixed(_)) {
        "`exactly_once` needs a `database` that is the same for all messages; use `route` and a step for each"
    } else if context.policy.is_per_message {
        "`exactly_once` cannot go with `once` or `repeat`; remove one"
    } else if context.policy.timeout.is_some() {
        "after a `timeout` a message could fail although its rows are committed; remove that, or `exactly_once`"
    } else {
        return Ok(());
    };
    Err(context.error("exactly_once", reason))
}

fn sink_options(
    database: &DatabaseSetting,
    batch_size: Option<NonZeroUsize>,
    is_upsert: bool,
    context: &BuildContext<'_>,
) -> SinkOptions {
    let (is_local, max_transactions) = match database {
        DatabaseSetting::Fixed(server) => (server.database.is_local(), server.database.max_transactions()),
        _ => (false, MAX_BATCHES_IN_FLIGHT),
    };
    let target = match database {
        DatabaseSetting::Fixed(server) => server.database.address().to_string(),
        _ => "the database".into(),
    };
    // Of several versions of a row, an upsert has to keep the last.
    let may_overlap = context.policy.is_unordered && !is_upsert;
    SinkOptions {
        max_batch_messages: batch_size.map_or(usize::MAX, NonZeroUsize::get),
        tunes_batch_size: batch_size.is_none(),
        max_batch_bytes: if is_local { MAX_LOCAL_BATCH_BYTES } else { MAX_BATCH_BYTES },
        max_in_flight: if may_overlap { max_transactions.min(MAX_BATCHES_IN_FLIGHT) } else { 1 },
        overlaps_by_default: may_overlap,
        ..SinkOptions::new(target)
    }
}

impl AsyncOperator for PerMessageWriter {
    fn start(
        &self,
        message: &Message,
        origin: &Arc<dyn Origin>,
        call_context: &CallContext,
    ) -> Result<CallFuture, MessageError> {
        let sink = self.0.get(message, &**origin)?;
        let rows = Arc::new(vec![sink.encode(message, &**origin)?]);
        let outages = sink.outages.clone();
        let target = Target::new(sink.server.clone(), &**origin);
        let statement = move |session: Session| {
            let sink = sink.clone();
            let rows = rows.clone();
            async move {
                let mut refused = session.write(&sink.table, rows).await?;
                match refused.pop() {
                    Some((_, error)) => Err(error),
                    None => Ok(()),
                }
            }
        };
        let writing = target.run(statement, outages, message.clone(), origin.clone(), call_context.clone());
        let value = message.value().clone();
        Ok(Box::pin(async move {
            writing.await?;
            Ok(vec![value])
        }))
    }

    fn wait(&self) -> WaitKind {
        WaitKind::Call { has_effects: true, max_concurrency: MAX_MESSAGES_IN_FLIGHT }
    }
}
